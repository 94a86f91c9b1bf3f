#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include "rdbkit/base/bytes.h"

/// Integers as decimal text. The sizes of neighbouring numbers are unpredictable, which costs std::to_chars
/// a mispredicted branch or two each; this works on eight digits at once, without any.
namespace rdbkit {

/// The most characters that a 64-bit integer needs, its sign included.
inline constexpr std::size_t kMaxDecimalSize = 20;

namespace decimal {

inline constexpr std::uint64_t kEightDigits = 100'000'000;
inline constexpr std::uint64_t kZeros = 0x3030303030303030;

/// One digit in each byte, the highest first: the number is halved into lanes three times.
inline std::uint64_t spread(std::uint64_t number) {
  const std::uint64_t fours = number / 10000 | (number % 10000) << 32;
  const std::uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
  const std::uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
  const std::uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;
  return tens | (twos - 10 * tens) << 8;
}

inline char* put_eight(char* out, std::uint64_t number) { return store_le(out, spread(number) | kZeros); }

inline char* put_up_to_eight(char* out, std::uint64_t number) {
  const std::uint64_t digits = spread(number);
  const int zeros = std::countr_zero(digits | std::uint64_t{1} << 56) / 8;
  return store_le(out, (digits | kZeros) >> (8 * zeros)) - zeros;
}

inline char* put_long(char* out, std::uint64_t number) {
  const std::uint64_t high = number / kEightDigits;
  out = high < kEightDigits ? put_up_to_eight(out, high)
                            : put_eight(put_up_to_eight(out, high / kEightDigits), high % kEightDigits);
  return put_eight(out, number % kEightDigits);
}

}  // namespace decimal

/// Writes `value` and returns the end. `out` must have room for kMaxDecimalSize bytes.
template <std::integral Integer>
char* put_decimal(char* out, Integer value) {
  auto magnitude = static_cast<std::uint64_t>(value);
  if constexpr (std::signed_integral<Integer>) {
    if (value < 0) {
      *out++ = '-';
      magnitude = 0 - magnitude;
    }
  }
  return magnitude < decimal::kEightDigits ? decimal::put_up_to_eight(out, magnitude)
                                           : decimal::put_long(out, magnitude);
}

}  // namespace rdbkit
