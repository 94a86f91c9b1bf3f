#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "rdbkit/base/key_name.h"
#include "rdbkit/io/disk_map.h"

namespace rdbkit::source {

/// The source's keys that are wrong downstream until they are copied again. No command that reads one may be
/// forwarded. A copy is installed when the stream reaches the offset at which it was taken, and makes the key
/// clean unless a later command has written it. The set spills to disk. For one thread.
class DirtyKeys {
 public:
  /// Told when a key becomes dirty or clean.
  using ChangeHandler = std::function<void(KeyName key, bool is_dirty)>;

  /// `spool` must outlive it.
  DirtyKeys(io::Spool& spool, std::size_t cache_bytes, ChangeHandler on_change = {})
      : written_at_(spool, cache_bytes), on_change_(std::move(on_change)) {}

  [[nodiscard]] std::uint64_t size() const { return written_at_.size(); }
  [[nodiscard]] bool empty() const { return written_at_.empty(); }
  /// Whether `check` can return true.
  [[nodiscard]] bool is_active() const { return !empty() || !watched_until_ms_.empty(); }
  [[nodiscard]] bool contains(KeyName key) const { return !empty() && written_at_.contains(key.encode()); }

  /// `offset` is the end of the command that has written the key.
  void add(KeyName key, std::uint64_t offset);
  /// For a command that accesses `key`: returns whether it is dirty. `write_offset` is 0 for a read.
  bool check(KeyName key, std::uint64_t write_offset);
  /// For a command that may have changed every key.
  void invalidate_copies(std::uint64_t offset) { min_copy_offset_ = std::max(min_copy_offset_, offset); }
  /// Whether a copy from `copy_offset` includes the key's last write.
  [[nodiscard]] bool is_current(KeyName key, std::uint64_t copy_offset) const;
  /// After a copy is installed. If the source may have hidden the key, its next command makes it dirty again.
  void mark_copied(KeyName key, std::uint64_t copy_offset, bool may_be_hidden);

  /// The encoded names of a bounded number of keys. Successive calls cycle through all of them.
  [[nodiscard]] std::vector<std::string> select_next();
  /// `handler` may add keys.
  void for_each(const std::function<void(KeyName)>& handler) const;

 private:
  io::DiskMap written_at_;
  ChangeHandler on_change_;
  std::uint64_t min_copy_offset_ = 0;
  std::string last_selected_;
  std::map<std::string, std::int64_t> watched_until_ms_;
  std::int64_t pruned_at_ms_ = 0;
};

}  // namespace rdbkit::source
