#pragma once

#include <cstddef>
#include <cstdint>

#include "rdbkit/rdb/element.h"

namespace rdbkit::rdb {

/// Walks one ziplist, the listpack's forerunner up to Redis 6.2. It behaves as ListpackCursor does.
///
/// A ziplist is `u32 size, u32 offset of the last entry, u16 count, entries, FF`. An entry is the size of
/// the one before it (a byte below 254, else FE and a u32), an encoding, and data:
///
///   00xxxxxx            string, 6-bit size     FE, C0, F0, D0, E0   i8, i16, i24, i32, i64
///   01xxxxxx + 1 byte   string, 14-bit size    F1 to FD             integer 0-12
///   80 + u32 BE         string
class ZiplistCursor {
 public:
  explicit ZiplistCursor(PaddedView bytes);

  [[nodiscard]] bool at_end() const { return next_ == &bytes_.back(); }
  [[nodiscard]] Element next();
  void finish() const;

 private:
  PaddedView bytes_;
  const char* next_;
  std::size_t previous_size_ = 0;
  std::size_t count_ = 0;
};

}  // namespace rdbkit::rdb
