#include "rdbkit/rdb/primitives.h"

#include <bit>
#include <limits>
#include <utility>

namespace rdbkit::rdb {
namespace {

// In place of a text score's size.
constexpr std::uint8_t kNotANumber = 253;
constexpr std::uint8_t kPlusInfinity = 254;
constexpr std::uint8_t kMinusInfinity = 255;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

template <typename T>
bool write_integer_as(Buffer& out, std::uint8_t form, std::int64_t value) {
  if (!std::in_range<T>(value)) return false;
  out.append_le(form);
  out.append_le(static_cast<T>(value));
  return true;
}

}  // namespace

void stream_string(io::Cursor& in, const StringHeader& header, const ChunkHandler& handler) {
  switch (header.form) {
    case StringHeader::Form::plain:
      in.stream(header.size, handler);
      break;
    case StringHeader::Form::integer:
      Element::of_integer(header.integer).for_each_chunk(handler);
      break;
    case StringHeader::Form::compressed: {
      lzf::Expander expander(header.size, handler);
      in.stream(header.stored_size, [&](PaddedView packed) { expander.feed(packed); });
      expander.finish();
      break;
    }
  }
}

PaddedView copy_string(io::Cursor& in, const StringHeader& header, Buffer& out) {
  if (header.form == StringHeader::Form::compressed &&
      std::max(header.size, header.stored_size) <= limits::kLongStringBytes) {
    return lzf::expand(PaddedView(in.take(header.stored_size), header.stored_size), header.size, out);
  }
  if (header.size > limits::kMaxWholeStringBytes) {
    fail_at(in, "a key, name or packed node claims {} bytes, above the limit of {}", header.size,
            limits::kMaxWholeStringBytes);
  }
  out.clear();
  stream_string(in, header, [&](PaddedView chunk) { out.append(chunk); });
  return out.view();
}

double parse_score(std::string_view text) {
  const std::optional<double> score = parse_number<double>(text.starts_with('+') ? text.substr(1) : text);
  if (!score || std::isnan(*score))
    fail(ErrorKind::corrupt, "score \"{}\" is not a number", printable_key(text));
  return *score;
}

double read_text_score(io::Cursor& in) {
  const std::uint8_t size = in.byte();
  if (size == kPlusInfinity) return kInfinity;
  if (size == kMinusInfinity) return -kInfinity;
  return parse_score(size == kNotANumber ? "nan" : std::string_view(in.take(size), size));
}

void write_length(Buffer& out, std::uint64_t length) {
  if (length < 1U << 6) {
    out.push(static_cast<char>(length));
  } else if (length < 1U << 14) {
    out.append_le(std::byteswap(static_cast<std::uint16_t>(0x4000 | length)));
  } else if (std::in_range<std::uint32_t>(length)) {
    out.push('\x80');
    out.append_le(std::byteswap(static_cast<std::uint32_t>(length)));
  } else {
    out.push('\x81');
    out.append_le(std::byteswap(length));
  }
}

void write_string(Buffer& out, std::string_view string) {
  write_length(out, string.size());
  out.append(string);
}

void write_string(Buffer& out, const Element& string) {
  if (string.is_deferred()) {
    write_length(out, string.size());
    string.for_each_chunk([&](PaddedView chunk) { out.append(chunk); });
    return;
  }
  if (string.is_integer() && (write_integer_as<std::int8_t>(out, 0xc0, string.integer()) ||
                              write_integer_as<std::int16_t>(out, 0xc1, string.integer()) ||
                              write_integer_as<std::int32_t>(out, 0xc2, string.integer()))) {
    return;
  }
  Element::Digits digits;
  write_string(out, string.text(digits));
}

void write_text_score(Buffer& out, double score) {
  if (std::isinf(score)) {
    out.append_le(score > 0 ? kPlusInfinity : kMinusInfinity);
    return;
  }
  const std::string text = fmt::format("{}", score);
  out.push(static_cast<char>(text.size()));
  out.append(text);
}

}  // namespace rdbkit::rdb
