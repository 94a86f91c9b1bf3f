#include "rdbkit/rdb/walker.h"

namespace rdbkit::rdb {

void skip_tail(io::Cursor& in, Encoding encoding) {
  if (info_of(encoding).frame == Frame::module) {
    skip_module_items(in);
  } else {
    StreamStateVisitor nobody;
    read_stream_state(in, encoding, nobody);
  }
}

ValueHead read_unusual_head(io::Cursor& in, Encoding encoding) {
  ValueHead head;
  const Frame frame = info_of(encoding).frame;
  if (frame == Frame::module) {
    head.module = {read_length(in)};
    if (encoding == Encoding::module_v1) {
      fail(ErrorKind::unsupported,
           "the value of module {} has type 6, from the Redis 4.0 release candidates, which only that module "
           "can read or skip",
           head.module.name());
    }
    return head;
  }
  if (encoding == Encoding::hash_ttl || encoding == Encoding::hash_listpack_ttl) {
    head.field_expiry_base_ms = in.fixed<std::int64_t>();
  }
  head.item_count = frame == Frame::single ? 1 : read_length(in);
  if (encoding == Encoding::array) {
    const std::uint64_t has_cursor = read_length(in);
    if (has_cursor > 1) fail_at(in, "an array's cursor flag is {}", has_cursor);
    if (has_cursor == 1) head.array_cursor = read_length(in);
  }
  return head;
}

io::ByteRange find_tail(const Record& record, Scratch& scratch, const Piece& piece) {
  if (piece.part != Piece::Part::whole) return piece.tail;
  struct TailFinder : Visitor {
    void tail(io::Cursor& in, Encoding /*encoding*/) { offset = in.offset(); }
    std::uint64_t offset = 0;
    bool opens_node(std::uint64_t /*size*/) { return false; }
  } finder;
  finder.offset = record.stored.end();
  walk(record, scratch, finder);
  return record.stored.between(finder.offset, record.stored.end());
}

ModuleId module_of(const Record& record) {
  constexpr std::uint64_t kMaxLengthBytes = 9;
  const io::ByteRange value = record.value();
  Buffer window;
  io::RangeCursor in(value.between(value.offset(), std::min(value.end(), value.offset() + kMaxLengthBytes)),
                     window);
  return {read_length(in)};
}

}  // namespace rdbkit::rdb
