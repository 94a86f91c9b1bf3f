#include "rdbkit/rdb/element.h"

#include "rdbkit/io/byte_range.h"

namespace rdbkit::rdb {

void Element::for_each_chunk(const ChunkHandler& handler) const {
  if (is_deferred()) {
    static_cast<const DeferredString*>(data_)->for_each_chunk(handler);
  } else {
    Digits digits;
    io::ByteRange(text(digits)).for_each_chunk(handler);
  }
}

}  // namespace rdbkit::rdb
