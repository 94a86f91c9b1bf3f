#include <sqlite3.h>

#include "rdbkit/base/clock.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "sql.h"

namespace rdbkit::rows {
namespace {

class SqliteReader final : public SqlReader {
 public:
  SqliteReader(const Query& query, const std::string& path, const Stop& stop)
      : SqlReader(stop),
        path_(path),
        deadline_ms_(query.timeout_ms > 0 ? unix_time_ms() + query.timeout_ms : INT64_MAX) {
    constexpr int kBusyMs = 10'000;
    constexpr int kStepsBetweenChecks = 100'000;
    sqlite3* database = nullptr;
    const int status =
        sqlite3_open_v2(path.c_str(), &database, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
    database_.reset(database);
    check(status == SQLITE_OK);
    sqlite3_busy_timeout(database, kBusyMs);
    // Otherwise a mistyped "column" is a string.
    sqlite3_db_config(database, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
    sqlite3_progress_handler(
        database, kStepsBetweenChecks,
        [](void* self) { return static_cast<SqliteReader*>(self)->must_end() ? 1 : 0; }, this);
    const char* rest = query.sql.c_str();
    statement_ = prepare(rest);
    if (prepare(rest)) fail(ErrorKind::usage, "give one SQL statement, not several");
    for (int column = 0; column < sqlite3_column_count(statement_.get()); ++column)
      add_column(sqlite3_column_name(statement_.get(), column));
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

  [[nodiscard]] bool must_end() const { return stop().is_requested() || unix_time_ms() > deadline_ms_; }

  void check(bool has_succeeded) const {
    if (has_succeeded) return;
    stop().check();
    fail(ErrorKind::refused, "SQLite, {}: {}", path_,
         std::string(must_end() ? "the query has passed --query-timeout" : sqlite3_errmsg(database_.get())));
  }

  Statement prepare(const char*& sql) const {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(database_.get(), sql, -1, &statement, &sql) == SQLITE_OK);
    return {statement, sqlite3_finalize};
  }

  void add_cell(int column, int type) {
    sqlite3_stmt* const statement = statement_.get();
    const auto index = static_cast<std::size_t>(column);
    const double real = type == SQLITE_FLOAT ? sqlite3_column_double(statement, column) : 0;
    const void* const bytes =
        type == SQLITE_BLOB ? sqlite3_column_blob(statement, column) : sqlite3_column_text(statement, column);
    const std::string_view text(static_cast<const char*>(bytes),
                                static_cast<std::size_t>(sqlite3_column_bytes(statement, column)));
    if (type != SQLITE_FLOAT)
      return add_value(index, text, type == SQLITE_INTEGER ? Node::Kind::integer : Node::Kind::text);
    // Its own text has 15 digits.
    add_value(index, parse_number<double>(text) == real ? std::string(text) : fmt::format("{}", real),
              Node::Kind::real);
  }

  bool fetch() override {
    sqlite3_stmt* const statement = statement_.get();
    const int status = sqlite3_step(statement);
    check(status == SQLITE_ROW || status == SQLITE_DONE);
    for (int column = 0; column < sqlite3_data_count(statement); ++column) {
      const int type = sqlite3_column_type(statement, column);
      if (type == SQLITE_NULL) continue;
      add_cell(column, type);
    }
    return status == SQLITE_ROW;
  }

  std::string path_;
  std::int64_t deadline_ms_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, sqlite3_close};
  Statement statement_{nullptr, sqlite3_finalize};
};

}  // namespace

std::unique_ptr<Reader> open_sqlite(const Query& query, const std::string& path, const Stop& stop) {
  return std::make_unique<SqliteReader>(query, path, stop);
}

}  // namespace rdbkit::rows
