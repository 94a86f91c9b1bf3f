#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "rdbkit/base/bytes.h"

namespace rdbkit::filter {

/// Finds the few among many patterns that can match a key. Most patterns spell out some text that every match
/// holds. Each is filed under the rarest four bytes of that, and a key looks up all that it has.
class PatternIndex {
 public:
  explicit PatternIndex(const std::vector<std::string>& patterns);

  /// Calls `test` with the number of each pattern that may match `key`, until that returns true.
  template <typename Test>
  [[nodiscard]] bool any_candidate(PaddedView key, const Test& test) const {
    // A long key may repeat itself, and must not try the same patterns again and again.
    constexpr std::size_t kMostRemembered = 8;
    std::array<std::uint32_t, kMostRemembered> tried;
    std::size_t tried_count = 0;

    for (std::size_t at = 0; at + kGramBytes <= key.size(); ++at) {
      const std::uint32_t bucket = bucket_of(key.data() + at);
      if (starts_[bucket] == starts_[bucket + 1]) [[likely]]
        continue;
      if (std::ranges::count(std::span(tried).first(tried_count), bucket) > 0) continue;
      if (tried_count < tried.size()) tried[tried_count++] = bucket;
      if (std::any_of(filed_.data() + starts_[bucket], filed_.data() + starts_[bucket + 1], test))
        return true;
    }
    return std::ranges::any_of(unfiled_, test);
  }

 private:
  static constexpr std::size_t kGramBytes = 4;

  [[nodiscard]] std::uint32_t bucket_of(const char* gram) const {
    return load_le<std::uint32_t>(gram) * 0x9e3779b1U >> shift_;
  }

  unsigned shift_;
  /// The patterns' numbers by bucket, and where each bucket begins among them.
  std::vector<std::uint32_t> filed_;
  std::vector<std::uint32_t> starts_;
  std::vector<std::uint32_t> unfiled_;
};

}  // namespace rdbkit::filter
