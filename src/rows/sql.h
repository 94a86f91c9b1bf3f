#pragma once

#include <map>

#include "rdbkit/rows/database.h"

namespace rdbkit::rows {

struct DatabaseUrl {
  /// Each is empty if the URL leaves it to the client's own defaults. PostgreSQL takes lists of hosts and
  /// ports.
  std::string host;
  std::string port;
  std::string database;
  /// With `user` and `password`. The names are in lower case.
  std::map<std::string, std::string> parameters;

  [[nodiscard]] std::optional<std::string> take(std::initializer_list<const char*> names);
};

/// The base of the readers of SQL results.
class SqlReader : public Reader {
 public:
  explicit SqlReader(const Stop& stop) : stop_(stop) {}

  [[nodiscard]] bool next(Rows& rows) final;
  [[nodiscard]] const std::vector<std::string>* columns() const final { return &names_; }
  [[nodiscard]] std::uint64_t bytes_consumed() const final { return bytes_; }
  [[nodiscard]] std::string_view unit() const final { return "row"; }

 protected:
  /// Calls `add_value` for each value of the next row that is not NULL; false after the last row.
  [[nodiscard]] virtual bool fetch() = 0;

  void add_column(std::string_view name);
  /// A number that JSON cannot spell, such as NaN, is text.
  void add_value(std::size_t column, std::string_view text, Node::Kind kind);
  [[nodiscard]] const Stop& stop() const { return stop_; }

 private:
  const Stop& stop_;
  std::vector<std::string> names_;
  std::vector<PaddedView> padded_names_;
  Arena arena_;
  Rows* rows_ = nullptr;
  Row* row_ = nullptr;
  std::uint64_t count_ = 0;
  std::uint64_t bytes_ = 0;
  bool has_ended_ = false;
};

[[nodiscard]] std::unique_ptr<Reader> open_mysql(const Query& query, DatabaseUrl url, const Stop& stop);
[[nodiscard]] std::unique_ptr<Reader> open_postgresql(const Query& query, DatabaseUrl url, const Stop& stop);
[[nodiscard]] std::unique_ptr<Reader> open_sqlite(const Query& query, const std::string& path,
                                                  const Stop& stop);

}  // namespace rdbkit::rows
