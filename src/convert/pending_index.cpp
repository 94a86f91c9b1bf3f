#include "rdbkit/convert/pending_index.h"

#include <algorithm>

namespace rdbkit::convert {

void PendingIndex::reset(std::uint64_t entry_count, std::uint64_t offset) {
  constexpr std::uint64_t kMaxBlocks = 1 << 17;
  block_size_ = std::max<std::uint64_t>(32, entry_count / kMaxBlocks + 1);
  blocks_.clear();
  loaded_.clear();
  added_ = 0;
  end_offset_ = offset;
}

void PendingIndex::add(rdb::StreamId id, std::uint64_t end_offset) {
  if (added_ > 0 && id <= last_id_) fail(ErrorKind::corrupt, "a group's pending entries are out of order");
  if (added_++ % block_size_ == 0) blocks_.push_back({id, end_offset_});
  last_id_ = id;
  end_offset_ = end_offset;
}

rdb::PendingEntry PendingIndex::find(rdb::StreamId id) {
  if (loaded_.empty() || id < loaded_.front().id || id > loaded_.back().id) {
    loaded_.clear();
    if (const auto after = std::ranges::upper_bound(blocks_, id, {}, &Block::first_id);
        after != blocks_.begin()) {
      const std::uint64_t end = after == blocks_.end() ? end_offset_ : after->offset;
      io::RangeCursor in(state_.between(std::prev(after)->offset, end), window_);
      while (!in.at_end()) loaded_.push_back(rdb::read_pending_entry(in));
    }
  }
  const auto entry = std::ranges::lower_bound(loaded_, id, {}, &rdb::PendingEntry::id);
  if (entry == loaded_.end() || entry->id != id) {
    fail(ErrorKind::corrupt, "a consumer owns entry {}-{}, which is not pending in its group", id.ms,
         id.sequence);
  }
  return *entry;
}

}  // namespace rdbkit::convert
