#pragma once

#include <cstdint>

#include "rdbkit/base/error.h"
#include "rdbkit/rdb/element.h"

namespace rdbkit::rdb {

/// Walks one intset: `u32 width (2, 4 or 8), u32 count`, then signed integers in ascending order.
/// It behaves as ListpackCursor does.
class IntsetCursor {
 public:
  static constexpr std::size_t kHeaderBytes = 8;

  explicit IntsetCursor(PaddedView bytes)
      : width_(load_le<std::uint32_t>(bytes.data())),
        first_(bytes.data() + kHeaderBytes),
        next_(first_),
        end_(bytes.data() + bytes.size()) {
    const std::uint64_t count = load_le<std::uint32_t>(bytes.data() + 4);
    if (bytes.size() < kHeaderBytes || (width_ != 2 && width_ != 4 && width_ != 8) ||
        kHeaderBytes + count * width_ != bytes.size()) {
      fail(ErrorKind::corrupt, "an intset of {} bytes has a damaged header", bytes.size());
    }
  }

  [[nodiscard]] bool at_end() const { return next_ == end_; }

  /// Requires `!at_end()`.
  [[nodiscard]] Element next() {
    const std::int64_t value = sign_extend(load_le<std::uint64_t>(next_), 8 * width_);
    if (value <= previous_ && next_ != first_) [[unlikely]] {
      fail(ErrorKind::corrupt, "an intset is out of order: {} follows {}", value, previous_);
    }
    previous_ = value;
    next_ += width_;
    return Element::of_integer(value);
  }

  void finish() const {}

 private:
  unsigned width_;
  const char* first_;
  const char* next_;
  const char* end_;
  std::int64_t previous_ = 0;
};

}  // namespace rdbkit::rdb
