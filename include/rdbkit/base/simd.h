#pragma once

#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <tmmintrin.h>
/// Marks a function that calls `simd::shuffle`. Run it only if `simd::can_shuffle()`.
#define RDBKIT_SHUFFLES [[gnu::target("ssse3")]]
#elif defined(__aarch64__)
#include <arm_neon.h>
#define RDBKIT_SHUFFLES
#else
#error "rdbkit runs on x86-64 and AArch64"
#endif

/// Sixteen bytes at a time, in the compiler's vector types, plus the two operations that those lack.
namespace rdbkit::simd {

/// Signed, so that `bytes < 0x20` finds control bytes and non-ASCII ones at once.
using Bytes = std::int8_t __attribute__((vector_size(16)));
inline constexpr unsigned kWidth = sizeof(Bytes);

[[nodiscard]] inline Bytes load(const void* at) {
  Bytes bytes;
  std::memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

inline void store(char* at, Bytes bytes) { std::memcpy(at, &bytes, sizeof bytes); }

[[nodiscard]] inline Bytes splat(char byte) { return Bytes{} + static_cast<std::int8_t>(byte); }

#if defined(__x86_64__)

/// Bit `i` is set if byte `i` is negative, as a true comparison is.
[[nodiscard]] inline unsigned mask_of(Bytes bytes) {
  return static_cast<unsigned>(_mm_movemask_epi8(reinterpret_cast<__m128i>(bytes)));
}

[[nodiscard]] inline bool can_shuffle() { return __builtin_cpu_supports("ssse3"); }

/// Byte `i` of the result is `bytes[indexes[i]]`, or 0 where the index is negative.
RDBKIT_SHUFFLES [[nodiscard]] inline Bytes shuffle(Bytes bytes, Bytes indexes) {
  return reinterpret_cast<Bytes>(
      _mm_shuffle_epi8(reinterpret_cast<__m128i>(bytes), reinterpret_cast<__m128i>(indexes)));
}

#else

[[nodiscard]] inline unsigned mask_of(Bytes bytes) {
  const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  const uint8x16_t bits = vandq_u8(reinterpret_cast<uint8x16_t>(bytes < 0), weights);
  return vaddv_u8(vget_low_u8(bits)) | static_cast<unsigned>(vaddv_u8(vget_high_u8(bits))) << 8;
}

[[nodiscard]] inline bool can_shuffle() { return true; }

[[nodiscard]] inline Bytes shuffle(Bytes bytes, Bytes indexes) {
  return reinterpret_cast<Bytes>(
      vqtbl1q_u8(reinterpret_cast<uint8x16_t>(bytes), reinterpret_cast<uint8x16_t>(indexes)));
}

#endif

}  // namespace rdbkit::simd
