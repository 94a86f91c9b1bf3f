#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "rdbkit/base/bytes.h"

namespace rdbkit {

/// A key's database and name. It does not own the name.
struct KeyName {
  static constexpr std::size_t kDbBytes = sizeof(std::uint64_t);

  std::uint64_t db = 0;
  std::string_view key;

  /// Both in one string, for sets and maps. Stored formats contain this encoding.
  [[nodiscard]] std::string encode() const {
    std::string encoded(kDbBytes, '\0');
    store_le(encoded.data(), db);
    return encoded.append(key);
  }
  /// Requires at least kDbBytes. The result points into `encoded`.
  [[nodiscard]] static KeyName decode(std::string_view encoded) {
    return {load_le<std::uint64_t>(encoded.data()), encoded.substr(kDbBytes)};
  }

  friend bool operator==(const KeyName&, const KeyName&) = default;
};

}  // namespace rdbkit
