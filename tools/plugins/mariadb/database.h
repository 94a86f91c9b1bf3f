#pragma once

#include <mysql.h>

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace mirror {

/// A connection without autocommit. Failures throw std::runtime_error.
class Database {
 public:
  /// Reads the group [client] of an option file; without one, the usual option files.
  explicit Database(const char* option_file);

  /// Each `?` takes the next of `values`, as a binary string. Returns the first cell, if there is one.
  std::optional<std::string> run(std::string_view sql, std::initializer_list<std::string_view> values = {});
  /// `bytes` as a literal, in which nothing can be taken for SQL.
  [[nodiscard]] static std::string literal(std::string_view bytes);

 private:
  [[noreturn]] void fail() const;

  std::unique_ptr<MYSQL, decltype(&mysql_close)> link_;
};

}  // namespace mirror
