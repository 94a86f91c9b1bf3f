#pragma once

#include "census.h"
#include "largest_keys.h"
#include "prefixes.h"

namespace rdbkit::format {

/// All that the memory report's page shows.
struct PageFacts {
  struct Source {
    std::string name;
    std::optional<std::int64_t> created_at_ms;
  };

  Prefixes prefixes;
  LargestKeys largest;
  /// The hottest, or those that have been idle for longest.
  LargestKeys by_usage{50};
  Census census{};
  /// By their place among the inputs.
  std::map<std::size_t, Source> sources{};
};

/// As JSON of bounded size, which is safe inside a `script` element.
[[nodiscard]] std::string page_data(PageFacts& facts, std::span<const std::string_view> servers);

}  // namespace rdbkit::format
