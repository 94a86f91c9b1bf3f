#include "prefix_patterns.h"

#include "rdbkit/base/simd.h"

namespace rdbkit::format {
namespace {

// A longer part of a name is an id, whatever it holds.
constexpr std::size_t kMaxPartBytes = 63;

using Mask = std::uint64_t;

Mask low_bits(std::size_t count) { return (Mask{1} << count) - 1; }

// A bit for each byte of a short name, or of one part of a name.
struct Classes {
  explicit Classes(PaddedView part, char separator = 0) {
    for (std::size_t at = 0; at < part.size(); at += simd::kWidth) {
      const simd::Bytes bytes = simd::load(part.data() + at);
      const simd::Bytes lower = bytes | 0x20;
      const simd::Bytes digit = (bytes >= '0') & (bytes <= '9');
      digits |= Mask{simd::mask_of(digit)} << at;
      hex |= Mask{simd::mask_of(digit | ((lower >= 'a') & (lower <= 'f')))} << at;
      word |= Mask{simd::mask_of(digit | ((lower >= 'a') & (lower <= 'z')) | (bytes < 0))} << at;
      separators |= Mask{simd::mask_of(bytes == simd::splat(separator))} << at;
      foreign |= Mask{simd::mask_of(((bytes >= 0) & (bytes < ' ')) | (bytes == '@'))} << at;
    }
    for (Mask* mask : {&digits, &hex, &word, &separators, &foreign}) *mask &= low_bits(part.size());
  }

  Mask digits = 0;
  Mask hex = 0;
  Mask word = 0;
  Mask separators = 0;
  /// Bytes that mark binary data or a mail address.
  Mask foreign = 0;
};

constexpr std::size_t kUuidBytes = 36;

bool begins_uuid(const Classes& classes, std::size_t at) {
  constexpr Mask kDashes = 1U << 8 | 1U << 13 | 1U << 18 | 1U << 23;
  return (classes.hex >> at & low_bits(kUuidBytes)) == (low_bits(kUuidBytes) & ~kDashes) &&
         (classes.word >> at & (kDashes | Mask{1} << kUuidBytes)) == 0;
}

// Of a run of letters and digits, how much stays: all, nothing, or the letters before a number.
std::size_t kept_of_word(const Classes& classes, std::size_t at, std::size_t size) {
  constexpr std::size_t kShortestHash = 8;
  constexpr std::size_t kShortestMixedId = 6;
  constexpr std::size_t kShortestToken = 16;
  const Mask all = low_bits(size);
  const Mask digits = classes.digits >> at & all;
  if (digits == all || (size >= kShortestHash && (classes.hex >> at & all) == all)) return 0;
  if (digits == 0) return size;
  const auto letters = static_cast<std::size_t>(std::countr_zero(digits));
  const bool has_several = !std::has_single_bit(digits);
  if (digits == (all & ~low_bits(letters))) return has_several ? letters : size;
  return size >= (has_several ? kShortestMixedId : kShortestToken) ? 0 : size;
}

// Copies the bytes of `part` from `begin` to `end`. A part is shorter than the padding, so one move suffices.
char* put_range(char* out, PaddedView part, std::size_t begin, std::size_t end) {
  static_assert(kMaxPartBytes <= kPadding);
  std::memcpy(out, part.data() + begin, kPadding);
  return out + (end - begin);
}

[[gnu::always_inline]] inline char* put_folded(char* out, PaddedView part, const Classes& classes) {
  std::size_t done = 0;
  for (Mask rest = classes.word & low_bits(part.size()); rest != 0;) {
    const auto at = static_cast<std::size_t>(std::countr_zero(rest));
    const bool is_uuid = begins_uuid(classes, at);
    const std::size_t size = is_uuid ? kUuidBytes : static_cast<std::size_t>(std::countr_one(rest >> at));
    if (const std::size_t kept = is_uuid ? 0 : kept_of_word(classes, at, size); kept < size) {
      out = store_le(put_range(out, part, done, at + kept), '*');
      done = at + size;
    }
    rest &= ~low_bits(at + size);
  }
  return put_range(out, part, done, part.size());
}

char* put_part(char* out, PaddedView part) {
  if (part.size() > kMaxPartBytes) return store_le(out, '*');
  const Classes classes(part);
  if (classes.foreign > 1 || (classes.foreign == 1 && part.front() != '@')) return store_le(out, '*');
  return put_folded(out, part, classes);
}

}  // namespace

PrefixPatterns::PrefixPatterns(const Settings& settings)
    : separators_(settings.separators), depth_(settings.depth) {
  std::ranges::stable_sort(separators_, std::greater(), &std::string::size);
  room_ = depth_ * (kMaxPartBytes + separators_.front().size());
  const std::string& first = separators_.front();
  if (separators_.size() == 1 && first.size() == 1 && std::ispunct(byte_at(first.data())) != 0 &&
      first != "-")
    plain_separator_ = first.front();
}

PrefixPatterns::Separator PrefixPatterns::find_separator(PaddedView text, std::size_t offset) const {
  if (plain_separator_ != 0) [[likely]] {
    const std::size_t at = std::min(text.size(), text.find(plain_separator_, offset));
    return {at, std::min(text.size(), at + 1)};
  }
  for (; offset < text.size(); offset += simd::kWidth) {
    const simd::Bytes bytes = simd::load(text.data() + offset);
    unsigned starts = 0;
    for (const std::string& separator : separators_)
      starts |= simd::mask_of(bytes == simd::splat(separator.front()));
    for (; starts != 0; starts &= starts - 1) {
      const std::size_t at = offset + static_cast<std::size_t>(std::countr_zero(starts));
      if (at >= text.size()) break;
      for (const std::string& separator : separators_) {
        if (separator.size() == 1 ? text[at] == separator.front() : text.substr(at).starts_with(separator))
          return {at, at + separator.size()};
      }
    }
  }
  return {text.size(), text.size()};
}

char* PrefixPatterns::put(char* out, PaddedView key) const {
  if (plain_separator_ != 0 && key.size() <= kMaxPartBytes) [[likely]] {
    const Classes classes(key, plain_separator_);
    Mask ends = classes.separators;
    for (std::size_t level = 1; level < depth_; ++level) ends &= ends - 1;
    const auto size = static_cast<std::size_t>(std::countr_zero(ends | Mask{1} << key.size()));
    if (classes.foreign == 0) return put_folded(out, key.slice(0, size), classes);
  }
  for (std::size_t level = 1, offset = 0;; ++level) {
    const Separator next = find_separator(key, offset);
    out = put_part(out, key.slice(offset, next.begin - offset));
    if (level == depth_ || next.begin == next.end) return out;
    out = put_padded(out, key.slice(next.begin, next.end - next.begin));
    offset = next.end;
  }
}

}  // namespace rdbkit::format
