#pragma once

#include <algorithm>
#include <functional>

#include "rdbkit/rdb/primitives.h"

namespace rdbkit::rdb {

/// Reads strings from a value, one at a time. What it returns lives until its next call.
class StringReader final : private DeferredString {
 public:
  /// The string whose header was just read. It is deferred if that would take expanding or copying more
  /// than `max_copied_bytes`.
  [[nodiscard, gnu::always_inline]] Element read(io::RangeCursor& in, const StringHeader& header,
                                                 std::uint64_t max_copied_bytes = limits::kLongStringBytes) {
    if (header.form == StringHeader::Form::plain && in.is_stable()) [[likely]] {
      return Element(PaddedView(in.take(header.size), header.size));
    }
    if (header.form == StringHeader::Form::integer) return Element::of_integer(header.integer);
    if (header.size <= max_copied_bytes) return Element(copy_string(in, header, copy_));
    const std::uint64_t begin = in.offset();
    in.skip(header.stored_size);
    header_ = header;
    stored_ = in.between(begin, in.offset());
    return {*this, header.size};
  }

  /// The same string in memory, whatever its size.
  [[nodiscard]] PaddedView read_whole(io::RangeCursor& in, const StringHeader& header) {
    if (header.form == StringHeader::Form::plain && in.is_stable()) {
      return PaddedView(in.take(header.size), header.size);
    }
    return copy_string(in, header, copy_);
  }

  /// Gives back the memory that `read_whole` took.
  void release() { copy_ = Buffer(); }

 private:
  void for_each_chunk(const ChunkHandler& handler) const override;

  Buffer copy_;
  StringHeader header_;
  io::ByteRange stored_;
};

/// The memory that one thread reuses from value to value.
struct Scratch {
  Buffer window;
  StringReader first;
  StringReader second;
  std::vector<Element> stream_fields;
  /// Called before a packed node above limits::kBigValueBytes is expanded, so that threads can take turns.
  std::function<void()> before_large_node = [] {};
};

}  // namespace rdbkit::rdb
