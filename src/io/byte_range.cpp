#include "rdbkit/io/byte_range.h"

#include <algorithm>

#include "rdbkit/base/limits.h"

namespace rdbkit::io {

namespace {

constexpr std::uint64_t kChunkBytes = 120 * limits::kKiB;

}  // namespace

void ByteRange::read_into(Buffer& out) const {
  for (std::uint64_t at = offset_; at < end(); at += kChunkBytes) {
    const std::size_t size = std::min(kChunkBytes, end() - at);
    char* const to = out.reserve(size);
    file_->read_at(at, to, size);
    out.commit(to + size);
  }
}

void ByteRange::for_each_chunk(const ChunkHandler& handler) const {
  Buffer chunk;
  for (std::uint64_t at = offset_; at < end(); at += kChunkBytes) {
    const ByteRange part = between(at, std::min(end(), at + kChunkBytes));
    if (in_memory()) {
      handler(part.view());
    } else {
      chunk.clear();
      part.read_into(chunk);
      handler(chunk.view());
    }
  }
}

}  // namespace rdbkit::io
