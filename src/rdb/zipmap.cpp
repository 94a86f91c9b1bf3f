#include "rdbkit/rdb/zipmap.h"

#include "rdbkit/base/error.h"

namespace rdbkit::rdb {

ZipmapCursor::ZipmapCursor(PaddedView bytes) : bytes_(bytes), next_(bytes.data() + 1) {
  if (bytes.size() < 2 || bytes.front() == '\xff' || bytes.back() != '\xff') {
    fail(ErrorKind::corrupt, "a zipmap of {} bytes has a damaged header or end mark", bytes.size());
  }
}

Element ZipmapCursor::next() {
  const std::uint8_t first = byte_at(next_);
  if (first == 0xff) fail(ErrorKind::corrupt, "a zipmap ends where another entry is needed");
  const bool wide = first == 0xfe;
  const std::size_t size = wide ? load_le<std::uint32_t>(next_ + 1) : first;
  std::size_t header_size = wide ? 5 : 1;
  const bool is_value = count_++ % 2 == 1;
  const std::size_t slack = is_value ? byte_at(next_ + header_size++) : 0;
  const std::size_t entry_size = header_size + size + slack;
  const auto remaining = static_cast<std::size_t>(&bytes_.back() - next_);
  if (entry_size > remaining) {
    fail(ErrorKind::corrupt, "zipmap entry needs {} bytes, {} remain", entry_size, remaining);
  }
  const PaddedView text(next_ + header_size, size);
  next_ += entry_size;
  return Element(text);
}

void ZipmapCursor::finish() const {
  constexpr std::uint8_t kUnknownCount = 254;
  const std::uint8_t stated_count = byte_at(bytes_.data());
  if (stated_count != kUnknownCount && stated_count != count_ / 2) {
    fail(ErrorKind::corrupt, "a zipmap holds {} fields, but its header says {}", count_ / 2, stated_count);
  }
}

}  // namespace rdbkit::rdb
