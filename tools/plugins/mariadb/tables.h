#pragma once

#include <cstdint>

#include "database.h"

namespace mirror {

struct Key {
  std::uint64_t db;
  std::string_view name;
};

/// The tables `redis_strings`, `redis_hashes` and `redis_position`. Rows gather into one statement until
/// something else comes.
class Tables {
 public:
  explicit Tables(const char* option_file);

  void set(Key key, std::string_view value);
  void set_field(Key key, std::string_view field, std::string_view value);
  [[nodiscard]] std::optional<std::string> get(Key key);
  [[nodiscard]] std::optional<std::string> get_field(Key key, std::string_view field);

  void remove_field(Key key, std::string_view field);
  void remove_hash(Key key);
  void remove(Key key);
  /// Without a database, all.
  void clear(std::optional<std::uint64_t> db);
  void copy(Key from, Key to);
  void swap_dbs(std::uint64_t first, std::uint64_t second);

  [[nodiscard]] std::optional<std::string> position() {
    return database_.run("SELECT position FROM redis_position");
  }
  /// The position commits with the rows, so that each write takes effect once.
  void commit(std::string_view position);

 private:
  void gather(std::string& rows, Key key, std::initializer_list<std::string_view> cells);
  void write_rows();
  /// Runs `sql` with the key's condition at its end.
  std::optional<std::string> run_on(Key key, const std::string& sql,
                                    std::initializer_list<std::string_view> values = {});

  Database database_;
  std::string strings_;
  std::string fields_;
};

}  // namespace mirror
