#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>

namespace rdbkit {

static_assert(std::endian::native == std::endian::little, "fixed-width loads assume a little-endian CPU");

/// How many bytes past its end a PaddedView may be read, and a Buffer's reservation written.
inline constexpr std::size_t kPadding = 64;

/// Bytes followed by at least kPadding readable ones, so that vector code needs no tail loop.
/// Every part of a Buffer qualifies. Whoever constructs one vouches for the padding.
class PaddedView : public std::string_view {
 public:
  PaddedView() : PaddedView(kNothing.data(), 0) {}
  explicit PaddedView(const char* data, std::size_t size) : std::string_view(data, size) {}

  /// Requires `offset + size <= size()`.
  [[nodiscard]] PaddedView slice(std::size_t offset, std::size_t size) const {
    return PaddedView(data() + offset, size);
  }

 private:
  static constexpr std::array<char, kPadding> kNothing{};
};

/// Receives a long byte string part by part. A chunk lives until the call returns.
using ChunkHandler = std::function<void(PaddedView)>;

[[nodiscard]] inline std::uint8_t byte_at(const char* at) { return static_cast<std::uint8_t>(*at); }

template <typename T>
[[nodiscard]] T load_le(const char* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <typename T>
char* store_le(char* at, T value) {
  std::memcpy(at, &value, sizeof value);
  return at + sizeof value;
}

[[nodiscard]] inline std::uint32_t load_be32(const char* at) {
  return std::byteswap(load_le<std::uint32_t>(at));
}

[[nodiscard]] inline std::uint64_t load_be64(const char* at) {
  return std::byteswap(load_le<std::uint64_t>(at));
}

/// The low `bits` of `value` as a two's complement number.
[[nodiscard]] inline std::int64_t sign_extend(std::uint64_t value, unsigned bits) {
  return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
}

/// Copies `text` to `out` and returns the end of the copy.
inline char* put(char* out, std::string_view text) {
  return std::char_traits<char>::copy(out, text.data(), text.size()) + text.size();
}

/// As `put`, but may write up to kPadding bytes more, which spares short strings a branch on their size.
inline char* put_padded(char* out, PaddedView text) {
  if (text.size() > kPadding) return put(out, text);
  std::memcpy(out, text.data(), kPadding);
  return out + text.size();
}

}  // namespace rdbkit
