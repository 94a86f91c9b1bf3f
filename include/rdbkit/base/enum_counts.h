#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>

namespace rdbkit {

/// A counter for each of the `kCount` values of an enumeration.
template <typename Enum, std::size_t kCount>
class EnumCounts {
 public:
  std::uint64_t& operator[](Enum value) { return counts_[static_cast<std::size_t>(value)]; }
  std::uint64_t operator[](Enum value) const { return counts_[static_cast<std::size_t>(value)]; }

  EnumCounts& operator+=(const EnumCounts& other) {
    for (std::size_t index = 0; index < kCount; ++index) counts_[index] += other.counts_[index];
    return *this;
  }
  [[nodiscard]] std::uint64_t total() const {
    return std::accumulate(counts_.begin(), counts_.end(), std::uint64_t{0});
  }

  /// Calls `handler(value, count)` for each count above zero.
  template <typename Handler>
  void for_each(const Handler& handler) const {
    for (std::size_t index = 0; index < kCount; ++index) {
      if (counts_[index] > 0) handler(static_cast<Enum>(index), counts_[index]);
    }
  }

 private:
  std::array<std::uint64_t, kCount> counts_{};
};

}  // namespace rdbkit
