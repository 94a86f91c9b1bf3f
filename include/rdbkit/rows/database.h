#pragma once

#include "rdbkit/rows/reader.h"

namespace rdbkit::rows {

struct Query {
  std::string sql;
  /// `[jdbc:]mysql://…`, `mariadb://…`, `postgresql://…` or `sqlite:PATH`.
  std::string url;
  /// These outrank the URL, which outranks the clients' own option files and variables.
  std::optional<std::string> user;
  std::optional<std::string> password;
  /// 0 is no limit.
  std::int64_t timeout_ms = 0;
  std::function<void(const std::string&)> warn;
};

/// The file that a URL names, if it is one of SQLite.
[[nodiscard]] std::optional<std::string> sqlite_path(std::string_view url);

/// Runs the query and streams its rows, whose values are the server's own text or bytes. No Error repeats
/// the password. `stop` must outlive the reader.
[[nodiscard]] std::unique_ptr<Reader> open_query(const Query& query, const Stop& stop);

}  // namespace rdbkit::rows
