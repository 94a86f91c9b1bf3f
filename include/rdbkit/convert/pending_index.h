#pragma once

#include <cstdint>
#include <vector>

#include "rdbkit/rdb/stream.h"

namespace rdbkit::convert {

/// Finds a group's pending entries by id, in bounded memory. A dump lists them in order, apart from the
/// consumers that own them; this remembers where every few begin, and reads those again.
class PendingIndex {
 public:
  /// `state` holds the pending entries, and must outlive the index.
  explicit PendingIndex(const io::ByteRange& state) : state_(state) {}

  /// Starts on a group whose entries begin at `offset`.
  void reset(std::uint64_t entry_count, std::uint64_t offset);
  /// Adds the next entry, which ends at `end_offset`. Throws a corrupt Error if it is out of order.
  void add(rdb::StreamId id, std::uint64_t end_offset);
  /// Throws a corrupt Error if there is no such entry.
  [[nodiscard]] rdb::PendingEntry find(rdb::StreamId id);

 private:
  struct Block {
    rdb::StreamId first_id;
    std::uint64_t offset;
  };

  io::ByteRange state_;
  std::vector<Block> blocks_;
  std::uint64_t block_size_ = 1;
  std::uint64_t added_ = 0;
  std::uint64_t end_offset_ = 0;
  rdb::StreamId last_id_;
  std::vector<rdb::PendingEntry> loaded_;
  Buffer window_;
};

}  // namespace rdbkit::convert
