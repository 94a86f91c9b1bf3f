#pragma once

#include <cmath>
#include <cstdint>

#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/lzf.h"
#include "rdbkit/io/cursor.h"
#include "rdbkit/rdb/element.h"

/// Lengths, strings and scores as a dump stores them. The first byte tells the form:
///
///   00xxxxxx            a 6-bit length         C0, C1, C2   a string that is an i8, i16 or i32
///   01xxxxxx xxxxxxxx   a 14-bit length        C3           packed length, length, LZF bytes
///   80, 81              a u32 or u64, big-endian
namespace rdbkit::rdb {

/// Throws a corrupt Error at the cursor's offset.
template <typename... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail_at(const io::Cursor& in,
                                                    fmt::format_string<const Args&...> format,
                                                    const Args... args) {
  throw Error(ErrorKind::corrupt, fmt::format(format, args...), {.offset = in.offset()});
}

[[nodiscard, gnu::always_inline]] inline std::uint64_t finish_length(io::Cursor& in, std::uint8_t first) {
  if (first < 0x80) [[likely]] {
    // Without a branch, since sizes around 64 are common. Reading a byte that was not taken is within the
    // padding.
    const unsigned wide = first >> 6U;
    const std::uint64_t both = static_cast<std::uint64_t>(first & 0x3f) << 8 | byte_at(in.take(wide));
    return both >> (8 - 8 * wide);
  }
  if (first == 0x80) return load_be32(in.take(4));
  if (first == 0x81) return load_be64(in.take(8));
  fail_at(in, "byte {:#04x} begins no length", first);
}

[[nodiscard, gnu::always_inline]] inline std::uint64_t read_length(io::Cursor& in) {
  return finish_length(in, in.byte());
}

/// All that precedes a string's bytes.
struct StringHeader {
  enum class Form : std::uint8_t { plain, integer, compressed };

  Form form = Form::plain;
  std::uint64_t stored_size = 0;  ///< of the bytes that follow; 0 for an integer
  std::uint64_t size = 0;         ///< expanded; 0 for an integer
  std::int32_t integer = 0;
};

[[nodiscard, gnu::always_inline]] inline StringHeader read_string_header(io::Cursor& in) {
  using Form = StringHeader::Form;
  const std::uint8_t first = in.byte();
  if (first < 0xc0) {
    const std::uint64_t size = finish_length(in, first);
    return {Form::plain, size, size};
  }
  if (first == 0xc3) {
    const std::uint64_t stored_size = read_length(in);
    const std::uint64_t size = read_length(in);
    if (size / lzf::kMaxRatio > stored_size || size == 0) [[unlikely]] {
      fail_at(in, "{} compressed bytes cannot expand to {}", stored_size, size);
    }
    return {Form::compressed, stored_size, size};
  }
  if (first == 0xc2) return {.form = Form::integer, .integer = in.fixed<std::int32_t>()};
  if (first == 0xc1) return {.form = Form::integer, .integer = in.fixed<std::int16_t>()};
  if (first == 0xc0) return {.form = Form::integer, .integer = in.fixed<std::int8_t>()};
  fail_at(in, "byte {:#04x} begins no string", first);
}

inline void skip_string(io::Cursor& in) { in.skip(read_string_header(in).stored_size); }

/// Hands on the expanded text of the string whose header was just read.
void stream_string(io::Cursor& in, const StringHeader& header, const ChunkHandler& handler);

/// Replaces the content of `out` by that text. Memory grows only as the bytes arrive.
PaddedView copy_string(io::Cursor& in, const StringHeader& header, Buffer& out);
inline PaddedView copy_string(io::Cursor& in, Buffer& out) {
  return copy_string(in, read_string_header(in), out);
}

/// These throw a corrupt Error for NaN, which no server loads.
[[nodiscard]] double parse_score(std::string_view text);
[[nodiscard]] double read_text_score(io::Cursor& in);
[[nodiscard]] inline double read_binary_score(io::Cursor& in) {
  const auto score = in.fixed<double>();
  if (std::isnan(score)) [[unlikely]]
    fail_at(in, "a score is not a number");
  return score;
}

void write_length(Buffer& out, std::uint64_t length);
/// Writes the string uncompressed.
void write_string(Buffer& out, const Element& string);
void write_string(Buffer& out, std::string_view string);
void write_text_score(Buffer& out, double score);

}  // namespace rdbkit::rdb
