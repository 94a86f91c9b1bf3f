#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "rdbkit/base/bytes.h"

namespace rdbkit::utf8 {

struct Character {
  char32_t code = 0;
  unsigned size = 0;  ///< in bytes; 0 if the text does not begin with a whole, valid character
};

/// The first character of `text`, which must not be empty. Overlong forms and surrogates are invalid.
[[nodiscard]] inline Character decode(std::string_view text) {
  const char32_t lead = byte_at(text.data());
  if (lead < 0x80) return {lead, 1};
  const auto follows = [&](std::size_t at) { return at < text.size() && (text[at] & 0xc0) == 0x80; };
  const auto bits = [&](std::size_t at) { return static_cast<char32_t>(text[at] & 0x3f); };
  if (lead < 0xc2 || !follows(1)) return {};
  if (lead < 0xe0) return {(lead & 0x1f) << 6 | bits(1), 2};
  if (!follows(2)) return {};
  if (lead < 0xf0) {
    const char32_t code = (lead & 0x0f) << 12 | bits(1) << 6 | bits(2);
    return code < 0x800 || (code >= 0xd800 && code < 0xe000) ? Character{} : Character{code, 3};
  }
  if (lead > 0xf4 || !follows(3)) return {};
  const char32_t code = (lead & 0x07) << 18 | bits(1) << 12 | bits(2) << 6 | bits(3);
  return code < 0x10000 || code > 0x10ffff ? Character{} : Character{code, 4};
}

/// How many leading bytes of `text` are whole, valid characters.
[[nodiscard]] std::size_t valid_prefix(PaddedView text);

/// How many bytes at the end of `text` begin a character that it does not finish.
[[nodiscard]] std::size_t unfinished_suffix(std::string_view text);

[[nodiscard]] std::string encode(char32_t code);

}  // namespace rdbkit::utf8
