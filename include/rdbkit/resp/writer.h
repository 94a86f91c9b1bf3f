#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "rdbkit/base/buffer.h"
#include "rdbkit/base/text.h"

/// A command is `*<count>\r\n`, then `$<size>\r\n<bytes>\r\n` for each argument.
namespace rdbkit::resp {

inline constexpr std::size_t kMaxHeaderSize = 1 + kMaxDecimalSize + 2;

/// `<n>\r\n` for each n below 1000, with its size in the top byte: most headers need no branch on their
/// width.
inline constexpr auto kShortHeaders = [] {
  std::array<std::uint64_t, 1000> table{};
  for (std::uint64_t number = 0; number < table.size(); ++number) {
    std::uint64_t text = '\r' | '\n' << 8;
    std::uint64_t size = 2;
    for (std::uint64_t rest = number; rest > 0 || size == 2; rest /= 10, ++size)
      text = text << 8 | ('0' + rest % 10);
    table[number] = text | size << 56;
  }
  return table;
}();

/// Writes `<kind><number>\r\n` and returns the end. `out` must have room for kMaxHeaderSize bytes.
inline char* put_header(char* out, char kind, std::uint64_t number) {
  *out++ = kind;
  if (number >= kShortHeaders.size()) return put(put_decimal(out, number), "\r\n");
  store_le(out, kShortHeaders[number]);
  return out + (kShortHeaders[number] >> 56);
}

inline void write_header(Buffer& out, char kind, std::uint64_t number) {
  out.commit(put_header(out.reserve(kMaxHeaderSize), kind, number));
}

inline void begin_command(Buffer& out, std::uint64_t argument_count) {
  write_header(out, '*', argument_count);
}

[[gnu::always_inline]] inline void write_argument(Buffer& out, std::string_view bytes) {
  write_header(out, '$', bytes.size());
  out.append(bytes);
  out.append("\r\n");
}

[[gnu::always_inline]] inline void write_argument(Buffer& out, PaddedView bytes) {
  constexpr std::size_t kReservedAtOnce = 16384;
  if (bytes.size() > kReservedAtOnce) return write_argument(out, std::string_view(bytes));
  char* const to = out.reserve(kMaxHeaderSize + bytes.size() + 2);
  out.commit(put(put_padded(put_header(to, '$', bytes.size()), bytes), "\r\n"));
}

/// An argument of up to kPadding bytes, which `spell(to)` writes, returning the end.
template <typename Spell>
void write_spelled_argument(Buffer& out, const Spell& spell) {
  std::array<char, kPadding> text;
  const auto size = static_cast<std::size_t>(spell(text.data()) - text.data());
  char* const to = put_header(out.reserve(kMaxHeaderSize + kPadding), '$', size);
  std::memcpy(to, text.data(), text.size());
  out.commit(put(to + size, "\r\n"));
}

template <std::integral Integer>
void write_argument(Buffer& out, Integer number) {
  write_spelled_argument(out, [&](char* to) { return put_decimal(to, number); });
}

/// A command that no server knows, to end a stream of commands that is incomplete: `redis-cli --pipe`
/// then shows the cause and exits 1.
[[nodiscard]] Buffer failure_command(std::string_view cause);

}  // namespace rdbkit::resp
