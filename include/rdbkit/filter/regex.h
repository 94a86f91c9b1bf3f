#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/base/bytes.h"

namespace rdbkit::filter {

/// A regular expression in Java's syntax. Text is read as UTF-8; `.` matches any character, a newline and a
/// byte that is not UTF-8 included. Thread-safe, and cheap to copy.
class Regex {
 public:
  enum class Extent : std::uint8_t { whole, anywhere };
  struct Group {
    std::string name;
    std::uint32_t number;
  };

  /// Throws a usage Error that names the pattern.
  Regex(std::string pattern, Extent extent);

  [[nodiscard]] const std::string& text() const;
  /// Those with a name, in the pattern's order.
  [[nodiscard]] const std::vector<Group>& groups() const;

 private:
  friend class Matcher;
  struct Compiled;

  std::shared_ptr<const Compiled> compiled_;
};

/// Runs regular expressions, for one thread. A copy starts afresh.
class Matcher {
 public:
  Matcher();
  Matcher(const Matcher& /*other*/) : Matcher() {}
  Matcher& operator=(const Matcher&) = delete;
  ~Matcher();

  /// `text` must stay valid while it is matched.
  void set_text(PaddedView text);
  /// Throws an Error if it needs more work than the limit allows.
  [[nodiscard]] bool matches(const Regex& regex);
  /// After a match. It lives until the next `set_text`.
  [[nodiscard]] std::optional<PaddedView> group(std::uint32_t number) const;

 private:
  struct Workspace;

  std::unique_ptr<Workspace> workspace_;
  PaddedView text_;
};

/// The regular expression for one of Redis's glob patterns, such as `user:[0-9]*`.
[[nodiscard]] std::string regex_for_glob(std::string_view glob);

}  // namespace rdbkit::filter
