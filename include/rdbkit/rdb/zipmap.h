#pragma once

#include <cstddef>

#include "rdbkit/rdb/element.h"

namespace rdbkit::rdb {

/// Walks one zipmap, the small hash up to Redis 2.4, giving fields and values in turn.
/// It behaves as ListpackCursor does.
///
/// A zipmap is `u8 count, entries, FF`, and an entry is `size, field, size, u8 slack, value, slack bytes`.
/// A size is a byte below 254, else FE and a u32.
class ZipmapCursor {
 public:
  explicit ZipmapCursor(PaddedView bytes);

  [[nodiscard]] bool at_end() const { return next_ == &bytes_.back(); }
  [[nodiscard]] Element next();
  void finish() const;

 private:
  PaddedView bytes_;
  const char* next_;
  std::size_t count_ = 0;
};

}  // namespace rdbkit::rdb
