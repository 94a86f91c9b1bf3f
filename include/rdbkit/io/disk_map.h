#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "rdbkit/io/spool.h"

namespace rdbkit::io {

/// An ordered map of byte strings of any size, in bounded memory: a SQLite table in an unnamed file of the
/// spool, which the first insertion creates. Thread-safe. A full disk throws an I/O Error.
class DiskMap {
 public:
  using Entry = std::pair<std::string, std::string>;

  /// `spool` must outlive the map.
  DiskMap(Spool& spool, std::size_t cache_bytes);
  ~DiskMap();

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  [[nodiscard]] bool contains(std::string_view key) const { return find(key).has_value(); }

  /// Inserts or overwrites. Returns whether `key` is new.
  bool assign(std::string_view key, std::string_view value = "");
  /// Returns whether `key` was present.
  bool erase(std::string_view key);
  void clear();

  /// A bounded number of entries whose keys follow `after`, in order.
  [[nodiscard]] std::vector<Entry> read_page(std::string_view after) const;
  /// Visits the entries in order. `handler` may modify the map.
  void for_each(const std::function<void(const std::string& key, const std::string& value)>& handler) const;

 private:
  class Database;

  Spool& spool_;
  std::size_t cache_bytes_;
  mutable std::mutex mutex_;
  std::unique_ptr<Database> database_;
  std::atomic<std::uint64_t> size_ = 0;
};

}  // namespace rdbkit::io
