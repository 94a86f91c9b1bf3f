#include "rdbkit/rdb/ziplist.h"

#include "rdbkit/base/error.h"

namespace rdbkit::rdb {
namespace {

constexpr std::size_t kHeaderBytes = 10;

unsigned integer_size(std::uint8_t encoding) {
  switch (encoding) {
    case 0xfe:
      return 1;
    case 0xc0:
      return 2;
    case 0xf0:
      return 3;
    case 0xd0:
      return 4;
    case 0xe0:
      return 8;
    default:
      fail(ErrorKind::corrupt, "byte {:#04x} is no ziplist encoding", encoding);
  }
}

struct Body {
  Element element;
  std::size_t size;
};

// May read into the padding; the caller checks the size before it trusts the element.
Body decode(const char* at) {
  const std::uint8_t encoding = byte_at(at);
  const auto string = [&](std::size_t header_size, std::size_t size) {
    return Body{Element(PaddedView(at + header_size, size)), header_size + size};
  };
  if (encoding < 0x40) return string(1, encoding);
  if (encoding < 0x80) return string(2, (encoding & 0x3fU) << 8 | byte_at(at + 1));
  if (encoding < 0xc0) return string(5, load_be32(at + 1));
  if (encoding >= 0xf1 && encoding <= 0xfd) return {Element::of_integer(encoding - 0xf1), 1};
  const unsigned size = integer_size(encoding);
  return {Element::of_integer(sign_extend(load_le<std::uint64_t>(at + 1), 8 * size)), 1 + size};
}

}  // namespace

ZiplistCursor::ZiplistCursor(PaddedView bytes) : bytes_(bytes), next_(bytes.data() + kHeaderBytes) {
  if (bytes.size() <= kHeaderBytes || load_le<std::uint32_t>(bytes.data()) != bytes.size() ||
      bytes.back() != '\xff') {
    fail(ErrorKind::corrupt, "a ziplist of {} bytes has a damaged header or end mark", bytes.size());
  }
}

Element ZiplistCursor::next() {
  const std::uint8_t first = byte_at(next_);
  if (first == 0xff) fail(ErrorKind::corrupt, "a ziplist ends where another entry is needed");
  const bool wide = first == 0xfe;
  const std::size_t stated_previous = wide ? load_le<std::uint32_t>(next_ + 1) : first;
  if (stated_previous != previous_size_) {
    fail(ErrorKind::corrupt, "a ziplist entry of {} bytes is recorded as {}", previous_size_,
         stated_previous);
  }
  const std::size_t prefix_size = wide ? 5 : 1;
  const Body body = decode(next_ + prefix_size);
  previous_size_ = prefix_size + body.size;
  const auto remaining = static_cast<std::size_t>(&bytes_.back() - next_);
  if (previous_size_ > remaining) {
    fail(ErrorKind::corrupt, "ziplist entry needs {} bytes, {} remain", previous_size_, remaining);
  }
  next_ += previous_size_;
  ++count_;
  return body.element;
}

void ZiplistCursor::finish() const {
  const auto stated_count = load_le<std::uint16_t>(bytes_.data() + 8);
  if (stated_count != count_ && stated_count != UINT16_MAX) {
    fail(ErrorKind::corrupt, "a ziplist holds {} entries, but its header says {}", count_, stated_count);
  }
  if (load_le<std::uint32_t>(bytes_.data() + 4) != bytes_.size() - 1 - previous_size_) {
    fail(ErrorKind::corrupt, "a ziplist's header misplaces its last entry");
  }
}

}  // namespace rdbkit::rdb
