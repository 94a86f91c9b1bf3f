#include "rdbkit/format/quoter.h"

#include <algorithm>

#include "rdbkit/base/base64.h"
#include "rdbkit/base/utf8.h"

namespace rdbkit::format {
namespace {

using rdb::Element;

// For each set of marked bytes among eight, the shuffle that puts byte 8, a backslash, before each of them.
constexpr auto kBackslashShuffles = [] {
  std::array<std::array<std::int8_t, simd::kWidth>, 256> table{};
  for (unsigned marks = 0; marks < table.size(); ++marks) {
    std::size_t size = 0;
    for (std::int8_t index = 0; index < 8; ++index) {
      if ((marks >> index & 1) != 0) table[marks][size++] = 8;
      table[marks][size++] = index;
    }
  }
  return table;
}();

constexpr auto kBitCounts = [] {
  std::array<std::uint8_t, 256> table{};
  for (unsigned bits = 0; bits < table.size(); ++bits)
    table[bits] = static_cast<std::uint8_t>(std::popcount(bits));
  return table;
}();

// Copies sixteen bytes, with a backslash before each that is marked.
RDBKIT_SHUFFLES inline char* put_with_backslashes(char* out, const char* in, unsigned marks) {
  using Halves = std::uint64_t __attribute__((vector_size(simd::kWidth)));
  for (unsigned half = 0; half < simd::kWidth; half += 8) {
    const auto bytes = reinterpret_cast<simd::Bytes>(Halves{load_le<std::uint64_t>(in + half), '\\'});
    const unsigned own_marks = marks >> half & 0xff;
    simd::store(out, simd::shuffle(bytes, simd::load(kBackslashShuffles[own_marks].data())));
    out += 8 + kBitCounts[own_marks];
  }
  return out;
}

char* put_code_unit(char* out, char32_t unit) {
  out = put(out, "\\u");
  for (int shift = 12; shift >= 0; shift -= 4) *out++ = "0123456789ABCDEF"[unit >> shift & 15];
  return out;
}

// Hands on a string in parts of bounded size. `held_back` says how many bytes at the end of a part belong
// with the next.
template <typename HeldBack, typename Handler>
void for_each_part(const Element& string, std::size_t max_size, const HeldBack& held_back,
                   const Handler& handler) {
  Buffer part;
  string.for_each_chunk([&](std::string_view chunk) {
    for (; !chunk.empty(); chunk.remove_prefix(std::min(max_size, chunk.size()))) {
      part.append(chunk.substr(0, max_size));
      const std::size_t size = part.size() - held_back(part.view());
      handler(part.view().slice(0, size));
      part.drop_front(size);
    }
  });
  handler(part.view());
}

}  // namespace

Quoter::Quoter(High high, char quote) : high_(high), quote_(quote) {
  for (unsigned byte = 0; byte < spellings_.size(); ++byte)
    spell(byte, std::string(1, static_cast<char>(byte)));
}

Quoter Quoter::for_json(Escape escape) {
  if (escape == Escape::json) return for_csv(escape, ',', '"');
  Quoter quoter(escape == Escape::raw ? High::utf8 : High::by_table, '"');
  if (escape == Escape::raw) {
    quoter.spell_json(false);
  } else {
    quoter.spell_redis("\\\\", ',');
  }
  quoter.choose_scan();
  return quoter;
}

Quoter Quoter::for_csv(Escape escape, char delimiter, char quote) {
  Quoter quoter(escape == Escape::json ? High::utf8_with_surrogates : High::by_table, quote);
  quoter.spell(static_cast<std::uint8_t>(quote), std::string(2, quote));
  if (escape == Escape::json) quoter.spell_json(true);
  if (escape == Escape::redis) quoter.spell_redis("\\", delimiter);
  quoter.choose_scan();
  return quoter;
}

void Quoter::spell(unsigned byte, std::string_view text) {
  Spelling spelling = Spelling{text.size()} << 56;
  std::memcpy(&spelling, text.data(), text.size());
  spellings_.at(byte) = spelling;
}

void Quoter::spell_json(bool slash) {
  for (unsigned byte = 0; byte < 0x20; ++byte) spell(byte, fmt::format("\\u{:04X}", byte));
  for (const std::string_view pair : {"\bb", "\tt", "\nn", "\ff", "\rr", "\"\"", "\\\\"}) {
    spell(byte_at(pair.data()), fmt::format("\\{}", pair[1]));
  }
  if (slash) spell('/', "\\/");
}

void Quoter::spell_redis(std::string_view backslash, char delimiter) {
  const std::string reserved = {'"', '\'', '\\', delimiter, quote_};
  for (unsigned byte = 0; byte < spellings_.size(); ++byte) {
    if (byte <= ' ' || byte >= 0x7f || reserved.contains(static_cast<char>(byte))) {
      spell(byte, fmt::format("{}x{:02x}", backslash, byte));
    }
  }
  for (const std::string_view pair : {"\nn", "\rr", "\tt", "\bb", "\aa"}) {
    spell(byte_at(pair.data()), fmt::format("{}{}", backslash, pair[1]));
  }
}

// Derives the vector scan from the table. With too many special bytes, it gives up on every string.
void Quoter::choose_scan() {
  const auto is_special = [&](unsigned byte) { return spellings_.at(byte) >> 56 != 1; };
  const bool low_and_high = high_ != High::by_table || is_special(0x80);
  std::string specials;
  shuffles_ = high_ != High::by_table && simd::can_shuffle();
  for (unsigned byte = low_and_high ? 0x20 : 0; byte < 0x80; ++byte) {
    if (!is_special(byte)) continue;
    specials += static_cast<char>(byte);
    shuffles_ = shuffles_ && spellings_.at(byte) == (Spelling{2} << 56 | byte << 8 | '\\');
  }
  const bool fits = specials.size() <= specials_.size();
  shuffles_ = shuffles_ && fits;
  below_ = simd::splat(low_and_high ? '\x20' : '\x80');
  if (!fits) {
    below_ = simd::splat('\x7f');
    specials = "\x7f";
  }
  for (std::size_t index = 0; index < specials_.size(); ++index) {
    specials_.at(index) = simd::splat(specials[index % specials.size()]);
  }
}

char* Quoter::put_escaped(char* out, PaddedView text) const {
  const bool looks_encoded = high_ != High::by_table && text.starts_with(kBase64Prefix);
  char* const end = looks_encoded ? nullptr : try_put_escaped(out, text);
  return end != nullptr ? end : put_base64(rdbkit::put(out, kBase64Prefix), text);
}

// Returns nullptr if the text must be UTF-8 and is not.
char* Quoter::try_put_escaped(char* out, PaddedView text) const {
  if (high_ == High::by_table) return put_by_table(out, text);
  if (shuffles_) return try_put_by_shuffle(out, text);
  for (const char* in = text.data(); in < text.end();) {
    if (!put_character(out, in, text.end())) return nullptr;
  }
  return out;
}

char* Quoter::put_by_table(char* out, PaddedView text) const {
#pragma GCC unroll 4
  for (const char byte : text) {
    const Spelling spelling = spellings_[static_cast<std::uint8_t>(byte)];
    store_le(out, spelling);
    out += spelling >> 56;
  }
  return out;
}

[[gnu::always_inline]] inline bool Quoter::put_character(char*& out, const char*& in, const char* end) const {
  if (byte_at(in) < 0x80) {
    const Spelling spelling = spellings_[byte_at(in++)];
    store_le(out, spelling);
    out += spelling >> 56;
    return true;
  }
  const utf8::Character character = utf8::decode({in, end});
  if (character.size == 4 && high_ == High::utf8_with_surrogates) {
    const char32_t beyond = character.code - 0x10000;
    out = put_code_unit(put_code_unit(out, 0xd800 + (beyond >> 10)), 0xdc00 + (beyond & 0x3ff));
  } else {
    std::memcpy(out, in, 4);
    out += character.size;
  }
  in += character.size;
  return character.size != 0;
}

// JSON documents are full of quotes, so backslashes are inserted eight bytes at a time, without a branch.
RDBKIT_SHUFFLES char* Quoter::try_put_by_shuffle(char* out, PaddedView text) const {
  const char* in = text.data();
  const char* const end = text.end();
  while (in < end) {
    const simd::Bytes bytes = simd::load(in);
    const unsigned marks = simd::mask_of(matches(bytes));
    const unsigned hard = simd::mask_of(bytes < 0x20);
    if (hard == 0 && end - in >= simd::kWidth) [[likely]] {
      out = put_with_backslashes(out, in, marks);
      in += simd::kWidth;
      continue;
    }
    const auto easy = static_cast<unsigned>(std::min<std::ptrdiff_t>(end - in, std::countr_zero(hard)));
    out = put_with_backslashes(out, in, marks & ((1U << easy) - 1)) - (simd::kWidth - easy);
    in += easy;
    while (in < end && static_cast<std::int8_t>(*in) < 0x20) {
      if (!put_character(out, in, end)) return nullptr;
    }
  }
  return out;
}

void Quoter::write_long(Buffer& out, const Element& string) const {
  if (high_ != High::by_table) {
    bool is_text = true;
    std::string start;
    for_each_part(string, kShortBytes, utf8::unfinished_suffix, [&](PaddedView part) {
      start += part.substr(0, kBase64Prefix.size() - start.size());
      is_text = is_text && utf8::valid_prefix(part) == part.size();
    });
    if (!is_text || start == kBase64Prefix) return write_base64(out, string);
  }
  out.push(quote_);
  write_chunks(out, string);
  out.push(quote_);
}

void Quoter::write_chunks(Buffer& out, const Element& string) const {
  const auto held_back = [&](PaddedView part) {
    return high_ == High::by_table ? 0 : utf8::unfinished_suffix(part);
  };
  for_each_part(string, kShortBytes, held_back, [&](PaddedView part) {
    char* const end = try_put_escaped(out.reserve(room_for(part.size())), part);
    if (end == nullptr) fail(ErrorKind::io, "the input changed while it was being read");
    out.commit(end);
  });
}

void Quoter::write_bare(Buffer& out, const Element& string) const {
  if (!string.is_bytes() || string.size() > kShortBytes) return write_chunks(out, string);
  out.commit(put_by_table(out.reserve(room_for(string.size())), string.bytes()));
}

void Quoter::write_base64(Buffer& out, const Element& string) const {
  out.push(quote_);
  out.append(kBase64Prefix);
  for_each_part(
      string, kShortBytes, [](PaddedView part) { return part.size() % 3; },
      [&](PaddedView part) { out.commit(put_base64(out.reserve(room_for(part.size())), part)); });
  out.push(quote_);
}

}  // namespace rdbkit::format
