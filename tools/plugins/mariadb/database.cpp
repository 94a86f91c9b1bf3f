#include "database.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

namespace mirror {
namespace {

// rdbkit's tarball bundles the client's authentication plug-ins, which MySQL 8 needs by default.
void use_bundled_client_plugins(MYSQL* connection) {
  if (std::getenv("MARIADB_PLUGIN_DIR") != nullptr) return;  // NOLINT(concurrency-mt-unsafe): no writer runs
  std::error_code error;
  const std::filesystem::path directory =
      std::filesystem::read_symlink("/proc/self/exe", error).parent_path() / "../lib/rdbkit/runtime/mariadb";
  if (!error && std::filesystem::is_directory(directory, error))
    mysql_options(connection, MYSQL_PLUGIN_DIR, directory.c_str());
}

}  // namespace

Database::Database(const char* option_file) : link_(mysql_init(nullptr), mysql_close) {
  if (!link_) throw std::bad_alloc();
  if (option_file != nullptr && ::access(option_file, R_OK) != 0)
    throw std::runtime_error(std::string("cannot read ") + option_file);
  use_bundled_client_plugins(link_.get());
  if (option_file != nullptr) mysql_options(link_.get(), MYSQL_READ_DEFAULT_FILE, option_file);
  mysql_options(link_.get(), MYSQL_READ_DEFAULT_GROUP, "rdbkit");
  if (mysql_real_connect(link_.get(), nullptr, nullptr, nullptr, nullptr, 0, nullptr, 0) == nullptr) fail();
  // Otherwise a name that is too long would be cut off.
  run("SET SESSION sql_mode = 'STRICT_ALL_TABLES', autocommit = 0, wait_timeout = 31536000");
}

void Database::fail() const { throw std::runtime_error(mysql_error(link_.get())); }

std::string Database::literal(std::string_view bytes) {
  std::string text(2 * bytes.size() + 1, '\0');
  text.resize(mysql_hex_string(text.data(), bytes.empty() ? "" : bytes.data(), bytes.size()));
  return "_binary X'" + text + "'";
}

std::optional<std::string> Database::run(std::string_view sql,
                                         std::initializer_list<std::string_view> values) {
  std::string statement;
  for (const std::string_view value : values) {
    const std::size_t mark = sql.find('?');
    statement.append(sql.substr(0, mark)).append(literal(value));
    sql.remove_prefix(mark + 1);
  }
  statement += sql;
  if (mysql_real_query(link_.get(), statement.data(), statement.size()) != 0) {
    // A server hangs up on a statement that is too long for it.
    if (statement.size() < 1 << 20) fail();
    throw std::runtime_error(std::string(mysql_error(link_.get())) +
                             "; its max_allowed_packet must be above " + std::to_string(statement.size()));
  }
  const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> result(mysql_store_result(link_.get()),
                                                                        mysql_free_result);
  if (!result && mysql_field_count(link_.get()) != 0) fail();
  const char* const* const row = result ? mysql_fetch_row(result.get()) : nullptr;
  if (row == nullptr || row[0] == nullptr) return std::nullopt;
  return std::string(row[0], *mysql_fetch_lengths(result.get()));
}

}  // namespace mirror
