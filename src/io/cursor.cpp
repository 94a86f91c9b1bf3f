#include "rdbkit/io/cursor.h"

#include <algorithm>

#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"

namespace rdbkit::io {

void Cursor::stream(std::uint64_t size, const ChunkHandler& handler) {
  expect(size);
  while (size > 0) {
    if (buffered() == 0) refill(1);
    const std::size_t step = std::min<std::uint64_t>(size, buffered());
    handler(PaddedView(take(step), step));
    size -= step;
  }
}

void Cursor::skip_far(std::uint64_t size) {
  stream(size, [](PaddedView /*skipped*/) {});
}

void RangeCursor::open_on_disk() {
  window_.clear();
  const bool whole = range_.size() <= limits::kBigValueBytes;
  if (whole) {
    range_.append_to(window_);
    range_ = ByteRange(window_.view(), range_.offset());
  }
  set_window(window_.view(), range_.offset(), whole);
}

void RangeCursor::refill(std::size_t size) {
  expect(size);
  const std::uint64_t begin = offset();
  const std::uint64_t end = std::min(range_.end(), begin + std::max(size, limits::kLongStringBytes));
  window_.clear();
  range_.between(begin, end).append_to(window_);
  set_window(window_.view(), begin, false);
}

void RangeCursor::skip_far(std::uint64_t size) {
  expect(size);
  set_window(PaddedView(), offset() + size, false);
}

void RangeCursor::expect(std::uint64_t size) const {
  const std::uint64_t remaining = range_.end() - offset();
  if (size <= remaining) return;
  throw Error(ErrorKind::corrupt, fmt::format("value needs {} more bytes, {} remain", size, remaining),
              {.offset = offset()});
}

}  // namespace rdbkit::io
