#include "rdbkit/filter/key_patterns.h"

#include <algorithm>

#include "pattern_index.h"

namespace rdbkit::filter {

KeyPatterns::KeyPatterns(const std::vector<std::string>& patterns) {
  constexpr std::size_t kMostTriedInTurn = 4;
  for (const std::string& pattern : patterns) patterns_.emplace_back(pattern, Regex::Extent::whole);
  if (patterns.size() > kMostTriedInTurn) index_ = std::make_shared<PatternIndex>(patterns);
}

bool KeyPatterns::match(PaddedView key) {
  matcher_.set_text(key);
  const auto matches = [&](const Regex& pattern) {
    return key == pattern.text() || matcher_.matches(pattern);
  };
  if (!index_) return std::ranges::any_of(patterns_, matches);
  return index_->any_candidate(key, [&](std::size_t number) { return matches(patterns_[number]); });
}

}  // namespace rdbkit::filter
