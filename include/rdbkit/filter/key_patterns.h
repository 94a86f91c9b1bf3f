#pragma once

#include <memory>
#include <string>
#include <vector>

#include "rdbkit/filter/regex.h"

namespace rdbkit::filter {

class PatternIndex;

/// Regular expressions that must match a whole key. A key equal to a pattern's text matches it too.
/// Each copy serves one thread.
class KeyPatterns {
 public:
  /// Throws a usage Error that names a bad pattern.
  explicit KeyPatterns(const std::vector<std::string>& patterns);

  [[nodiscard]] bool empty() const { return patterns_.empty(); }

  /// Whether any pattern matches. Throws an Error if one needs more work than the limit allows.
  [[nodiscard]] bool match(PaddedView key);

 private:
  std::vector<Regex> patterns_;
  /// Unset for a few patterns.
  std::shared_ptr<const PatternIndex> index_;
  Matcher matcher_;
};

}  // namespace rdbkit::filter
