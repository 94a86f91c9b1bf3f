#include "rdbkit/base/utf8.h"

#include <algorithm>
#include <bit>

#include "rdbkit/base/simd.h"

namespace rdbkit::utf8 {

std::size_t valid_prefix(PaddedView text) {
  std::size_t at = 0;
  while (at < text.size()) {
    const unsigned high = simd::mask_of(simd::load(text.data() + at));
    if (high == 0) {
      at += simd::kWidth;
      continue;
    }
    at += static_cast<std::size_t>(std::countr_zero(high));
    while (at < text.size() && byte_at(text.data() + at) >= 0x80) {
      const unsigned size = decode(text.slice(at, text.size() - at)).size;
      if (size == 0) return at;
      at += size;
    }
  }
  return text.size();
}

std::size_t unfinished_suffix(std::string_view text) {
  for (std::size_t back = 1; back <= std::min<std::size_t>(3, text.size()); ++back) {
    const auto size = static_cast<std::size_t>(std::countl_one(byte_at(&text[text.size() - back])));
    if (size != 1) return size > back ? back : 0;
  }
  return 0;
}

std::string encode(char32_t code) {
  if (code < 0x80) return {static_cast<char>(code)};
  const unsigned followers = 1U + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  std::string text{static_cast<char>(0xff80U >> followers | code >> (6 * followers))};
  for (unsigned left = followers; left-- > 0;) text += static_cast<char>(0x80 | (code >> (6 * left) & 0x3f));
  return text;
}

}  // namespace rdbkit::utf8
