#include "rdbkit/rdb/listpack.h"

#include <algorithm>
#include <bit>

namespace rdbkit::rdb {
namespace {

constexpr bool is_disputed(std::uint64_t entry_size) {
  return entry_size == kSmallestDisputedEntry || entry_size == 2097151 || entry_size == 268435455;
}

std::size_t back_length_size(std::uint64_t entry_size, BackLength form) {
  const std::size_t groups = (static_cast<std::size_t>(std::bit_width(entry_size)) + 6) / 7;
  return groups + (form == BackLength::padded && is_disputed(entry_size) ? 1 : 0);
}

char back_length_byte(std::uint64_t entry_size, std::size_t index, std::size_t size) {
  return static_cast<char>((entry_size >> (7 * (size - 1 - index)) & 0x7f) | (index > 0 ? 0x80 : 0));
}

void write_back_length(Buffer& out, std::uint64_t entry_size, BackLength form) {
  const std::size_t size = back_length_size(entry_size, form);
  for (std::size_t index = 0; index < size; ++index) out.push(back_length_byte(entry_size, index, size));
}

// Calls `handler(entry, back_length)` for each entry whose back-length is not of the given form.
template <typename Handler>
void for_each_misfit(PaddedView listpack, BackLength form, const Handler& handler) {
  if (listpack.size() < kSmallestDisputedEntry) return;
  for (ListpackCursor entries(listpack); !entries.at_end();) {
    const char* const begin = entries.position();
    const Element element = entries.next();
    if (!element.is_bytes()) continue;
    const std::string_view entry(begin, element.bytes().end());
    const std::string_view back_length(entry.end(), entries.position());
    if (back_length.size() != back_length_size(entry.size(), form)) handler(entry, back_length);
  }
}

}  // namespace

std::size_t ListpackCursor::size_with_back_length(const char* entry, std::size_t entry_size,
                                                  std::size_t remaining) {
  const bool padded = entry_size < remaining && entry[entry_size] == 0;
  const std::size_t size = back_length_size(entry_size, padded ? BackLength::padded : BackLength::minimal);
  if (entry_size + size > remaining) {
    fail(ErrorKind::corrupt, "listpack entry needs {} bytes, {} remain", entry_size + size, remaining);
  }
  for (std::size_t index = 0; index < size; ++index) {
    if (entry[entry_size + index] != back_length_byte(entry_size, index, size)) {
      fail(ErrorKind::corrupt, "a listpack entry of {} bytes ends with another length", entry_size);
    }
  }
  return entry_size + size;
}

void ListpackCursor::fail_encoding(std::uint8_t first, bool at_end) {
  if (at_end) fail(ErrorKind::corrupt, "a listpack ends where another entry is needed");
  fail(ErrorKind::corrupt, "byte {:#04x} begins no listpack entry", first);
}

std::optional<std::size_t> size_if_repacked(PaddedView listpack, BackLength form) {
  std::optional<std::size_t> size;
  for_each_misfit(listpack, form, [&](std::string_view entry, std::string_view back_length) {
    size = size.value_or(listpack.size()) - back_length.size() + back_length_size(entry.size(), form);
  });
  return size;
}

void repack(PaddedView listpack, BackLength form, std::size_t size, Buffer& out) {
  out.append_le(static_cast<std::uint32_t>(size));
  const char* copied = listpack.data() + sizeof(std::uint32_t);
  for_each_misfit(listpack, form, [&](std::string_view entry, std::string_view back_length) {
    out.append({copied, entry.end()});
    write_back_length(out, entry.size(), form);
    copied = back_length.end();
  });
  out.append({copied, listpack.end()});
}

void write_listpack_entry(Buffer& out, std::int64_t number) {
  const std::uint64_t size = listpack_entry_size(Element::of_integer(number)) - 1;
  const auto bits = static_cast<std::uint64_t>(number);
  if (size == 2) out.push(static_cast<char>(0xc0 | (bits >> 8 & 0x1f)));
  if (size > 2) out.push(static_cast<char>(size == 9 ? 0xf4 : 0xee + size));
  char* const to = out.reserve(sizeof bits);
  store_le(to, bits);
  out.commit(to + std::max<std::uint64_t>(size - 1, 1));
  out.push(static_cast<char>(size));
}

void write_listpack_entry(Buffer& out, std::string_view text, BackLength form) {
  if (const auto number = parse_canonical_integer(text)) return write_listpack_entry(out, *number);
  std::size_t header_size = 1;
  if (text.size() < 64) {
    out.push(static_cast<char>(0x80 | text.size()));
  } else if (text.size() < 4096) {
    header_size = 2;
    out.append_le(std::byteswap(static_cast<std::uint16_t>(0xe000 | text.size())));
  } else {
    header_size = 5;
    out.push('\xf0');
    out.append_le(static_cast<std::uint32_t>(text.size()));
  }
  out.append(text);
  write_back_length(out, header_size + text.size(), form);
}

std::uint64_t listpack_entry_size(const Element& element) {
  if (element.is_integer()) {
    const std::int64_t value = element.integer();
    if (value >= 0 && value < 128) return 2;
    const auto bits = std::bit_width(static_cast<std::uint64_t>(value < 0 ? ~value : value)) + 1;
    if (bits <= 13) return 3;
    return bits <= 32 ? 2 + (static_cast<std::uint64_t>(bits) + 7) / 8 : 10;
  }
  const std::uint64_t size = element.size();
  const std::uint64_t entry_size = size + 1 + (size >= 64 ? 1 : 0) + (size >= 4096 ? 3 : 0);
  return entry_size + back_length_size(entry_size, BackLength::padded);
}

}  // namespace rdbkit::rdb
