#include "tables.h"

#include <array>
#include <stdexcept>
#include <utility>

namespace mirror {
namespace {

constexpr std::array<const char*, 2> kTables = {"redis_strings", "redis_hashes"};

}  // namespace

Tables::Tables(const char* option_file) : database_(option_file) {
  database_.run(
      "CREATE TABLE IF NOT EXISTS redis_strings (db BIGINT NOT NULL, name VARBINARY(1024) NOT NULL, value "
      "LONGBLOB NOT NULL, PRIMARY KEY (db, name)) ENGINE = InnoDB");
  database_.run(
      "CREATE TABLE IF NOT EXISTS redis_hashes (db BIGINT NOT NULL, name VARBINARY(1024) NOT NULL, field "
      "VARBINARY(1024) NOT NULL, value LONGBLOB NOT NULL, PRIMARY KEY (db, name, field)) ENGINE = InnoDB");
  database_.run(
      "CREATE TABLE IF NOT EXISTS redis_position (id INT PRIMARY KEY, position BLOB NOT NULL) ENGINE = "
      "InnoDB");
  // The lock goes with the connection, which a copy that was killed leaves behind for a moment.
  if (database_.run("SELECT GET_LOCK(CONCAT('rdbkit.', MD5(DATABASE())), 5)") != "1")
    throw std::runtime_error("another job is writing to these tables");
}

void Tables::gather(std::string& rows, Key key, std::initializer_list<std::string_view> cells) {
  constexpr std::size_t kStatementBytes = 1 << 20;
  rows += (rows.empty() ? "(" : ",(") + std::to_string(key.db) + ',' + Database::literal(key.name);
  for (const std::string_view cell : cells) rows += ',' + Database::literal(cell);
  rows += ')';
  if (rows.size() > kStatementBytes) write_rows();
}

void Tables::write_rows() {
  if (!strings_.empty()) database_.run("REPLACE INTO redis_strings VALUES " + std::exchange(strings_, {}));
  if (!fields_.empty()) database_.run("REPLACE INTO redis_hashes VALUES " + std::exchange(fields_, {}));
}

std::optional<std::string> Tables::run_on(Key key, const std::string& sql,
                                          std::initializer_list<std::string_view> values) {
  write_rows();
  return database_.run(sql + " db = " + std::to_string(key.db) + " AND name = " + Database::literal(key.name),
                       values);
}

void Tables::set(Key key, std::string_view value) { gather(strings_, key, {value}); }

void Tables::set_field(Key key, std::string_view field, std::string_view value) {
  gather(fields_, key, {field, value});
}

std::optional<std::string> Tables::get(Key key) {
  return run_on(key, "SELECT value FROM redis_strings WHERE");
}

std::optional<std::string> Tables::get_field(Key key, std::string_view field) {
  return run_on(key, "SELECT value FROM redis_hashes WHERE field = ? AND", {field});
}

void Tables::remove_field(Key key, std::string_view field) {
  run_on(key, "DELETE FROM redis_hashes WHERE field = ? AND", {field});
}

void Tables::remove_hash(Key key) { run_on(key, "DELETE FROM redis_hashes WHERE"); }

void Tables::remove(Key key) {
  for (const std::string table : kTables) run_on(key, "DELETE FROM " + table + " WHERE");
}

void Tables::clear(std::optional<std::uint64_t> db) {
  write_rows();
  for (const std::string table : kTables)
    database_.run("DELETE FROM " + table + (db ? " WHERE db = " + std::to_string(*db) : ""));
}

void Tables::copy(Key from, Key to) {
  remove(to);
  run_on(from,
         "INSERT INTO redis_strings SELECT " + std::to_string(to.db) + ", ?, value FROM redis_strings WHERE",
         {to.name});
  run_on(from,
         "INSERT INTO redis_hashes SELECT " + std::to_string(to.db) +
             ", ?, field, value FROM redis_hashes WHERE",
         {to.name});
}

void Tables::swap_dbs(std::uint64_t first, std::uint64_t second) {
  write_rows();
  const std::array<std::string, 4> steps = {"-1", std::to_string(first), std::to_string(second), "-1"};
  for (const std::string table : kTables) {
    for (std::size_t step = 0; step < 3; ++step)
      database_.run("UPDATE " + table + " SET db = " + steps.at(step) + " WHERE db = " + steps.at(step + 1));
  }
}

void Tables::commit(std::string_view position) {
  write_rows();
  database_.run("REPLACE INTO redis_position VALUES (1, ?)", {position});
  database_.run("COMMIT");
}

}  // namespace mirror
