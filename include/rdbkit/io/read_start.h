#pragma once

#include "rdbkit/io/byte_source.h"

namespace rdbkit::io {

/// The next `size` bytes, or fewer only at the end. One `read` may give any number.
[[nodiscard]] inline std::string read_start(ByteSource& source, std::size_t size) {
  std::string bytes(size, 0);
  std::size_t filled = 0;
  for (std::size_t got = 1; filled < size && got > 0; filled += got)
    got = source.read(bytes.data() + filled, size - filled);
  bytes.resize(filled);
  return bytes;
}

}  // namespace rdbkit::io
