#pragma once

#include <array>
#include <string>
#include <vector>

#include "rdbkit/base/buffer.h"
#include "rdbkit/format/format.h"

namespace rdbkit::format {

/// Turns a key's name into the pattern of its prefix: `user:42:cart` into `user:*:cart`. Thread-safe.
class PrefixPatterns {
 public:
  explicit PrefixPatterns(const Settings& settings);

  /// The most that `put` writes, beside kPadding.
  [[nodiscard]] std::size_t room() const { return room_; }
  /// Returns the end.
  char* put(char* out, PaddedView key) const;

  struct Separator {
    std::size_t begin;
    std::size_t end;
  };
  /// The first from `offset` on. Without one, both are the size of the text.
  [[nodiscard]] Separator find_separator(PaddedView text, std::size_t offset) const;

 private:
  std::vector<std::string> separators_;
  /// Set if there is only one, a byte that no id holds. A short name is then folded all at once.
  char plain_separator_ = 0;
  std::size_t depth_;
  std::size_t room_;
};

}  // namespace rdbkit::format
