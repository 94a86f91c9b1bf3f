#include "rdbkit/memory/shape.h"

namespace rdbkit::memory {
namespace {

constexpr unsigned kSliceBits = 12;
// Beyond one block of slices, the directory has a second level.
constexpr unsigned kBlockBits = kSliceBits + 11;

}  // namespace

// Up to ten elements are a list of offsets and values. More are a window, which doubles as it grows.
std::uint64_t ArraySlices::Slice::bytes(const Model& model) const {
  constexpr std::uint64_t kHeaderBytes = 32;
  constexpr std::uint64_t kMaxSparse = 10;
  if (count == 0) return 0;
  if (count > kMaxSparse) {
    const std::uint64_t window = std::min<std::uint64_t>(last - first + 1, 1U << kSliceBits);
    return model.allocation(kHeaderBytes + kPointerBytes * std::bit_ceil(window));
  }
  return model.allocation(kHeaderBytes + (2 + kPointerBytes) *
                                             std::clamp<std::uint64_t>(std::bit_ceil(count), 4, kMaxSparse));
}

void ArraySlices::add(const Model& model, const Slice& slice) {
  if (slice.count == 0) return;
  Slice& open = last_.count > 0 ? last_ : first_;
  if (open.count == 0) {
    open = slice;
  } else if (open.last >> kSliceBits == slice.first >> kSliceBits) {
    open.last = slice.last;
    open.count += slice.count;
  } else {
    block_changes_ += open.last >> kBlockBits != slice.first >> kBlockBits ? 1U : 0U;
    inner_bytes_ += last_.bytes(model);
    last_ = slice;
  }
}

void ArraySlices::add(const Model& model, const ArraySlices& later) {
  add(model, later.first_);
  const std::uint64_t block_changes = block_changes_ + later.block_changes_;
  add(model, later.last_);
  block_changes_ = block_changes;
  inner_bytes_ += later.inner_bytes_;
}

std::uint64_t ArraySlices::bytes(const Model& model) const {
  constexpr std::uint64_t kBlockBytes = kPointerBytes << (kBlockBits - kSliceBits);
  constexpr std::uint64_t kBlockEntryBytes = 24;
  const std::uint64_t highest = std::max(first_.last, last_.last);
  const std::uint64_t blocks = block_changes_ + 1;
  const std::uint64_t directory_bytes =
      highest >> kBlockBits == 0
          ? model.allocation(kPointerBytes * std::bit_ceil((highest >> kSliceBits) + 1))
          : blocks * kBlockBytes +
                model.allocation(kBlockEntryBytes * std::bit_ceil(std::max<std::uint64_t>(blocks, 4)));
  return directory_bytes + first_.bytes(model) + inner_bytes_ + last_.bytes(model);
}

}  // namespace rdbkit::memory
