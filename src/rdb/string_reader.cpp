#include "rdbkit/rdb/string_reader.h"

namespace rdbkit::rdb {

void StringReader::for_each_chunk(const ChunkHandler& handler) const {
  if (header_.form == StringHeader::Form::plain) {
    stored_.for_each_chunk(handler);
    return;
  }
  Buffer window;
  io::RangeCursor in(stored_, window);
  stream_string(in, header_, handler);
}

}  // namespace rdbkit::rdb
