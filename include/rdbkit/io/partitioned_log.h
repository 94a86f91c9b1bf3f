#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "rdbkit/base/limits.h"
#include "rdbkit/io/spool.h"

namespace rdbkit::io {

/// Deals any number of plain entries into parts by their member `high`, a hash, so that each part can then be
/// worked on in memory. It holds up to 16 MiB, which spares small jobs the disk.
template <typename Entry>
class PartitionedLog {
 public:
  static constexpr std::size_t kParts = 256;

  /// `spool` must outlive the log.
  explicit PartitionedLog(Spool& spool) : spool_(spool) {}

  void add(std::span<const Entry> entries) {
    for (const Entry& entry : entries) {
      Part& part = parts_[entry.high % kParts];
      if (part.waiting.empty()) part.waiting.reserve(kBlockEntries);
      part.waiting.push_back(entry);
      if (part.waiting.size() == kBlockEntries) [[unlikely]]
        spill(part);
    }
  }

  [[nodiscard]] std::size_t size(std::size_t part) const {
    return parts_[part].block_offsets.size() * kBlockEntries + parts_[part].waiting.size();
  }

  /// Calls `handler` for each entry of one part, in the order in which they were added.
  template <typename Handler>
  void for_each(std::size_t part, const Handler& handler) const {
    std::vector<Entry> block(parts_[part].block_offsets.empty() ? 0 : kBlockEntries);
    for (const std::uint64_t offset : parts_[part].block_offsets) {
      file_->read_at(offset, reinterpret_cast<char*>(block.data()), kBlockBytes);
      for (const Entry& entry : block) handler(entry);
    }
    for (const Entry& entry : parts_[part].waiting) handler(entry);
  }

 private:
  static constexpr std::size_t kBlockEntries = 64 * limits::kKiB / sizeof(Entry);
  static constexpr std::size_t kBlockBytes = kBlockEntries * sizeof(Entry);

  struct Part {
    std::vector<Entry> waiting;
    std::vector<std::uint64_t> block_offsets;
  };

  void spill(Part& part) {
    if (!file_) file_ = spool_.create(Spool::Use::lasting);
    part.block_offsets.push_back(file_->end());
    file_->append({reinterpret_cast<const char*>(part.waiting.data()), kBlockBytes});
    part.waiting.clear();
  }

  Spool& spool_;
  std::unique_ptr<SpillFile> file_;
  std::array<Part, kParts> parts_;
};

}  // namespace rdbkit::io
