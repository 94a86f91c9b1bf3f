#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "rdbkit/rows/row.h"

namespace rdbkit::rows {

/// Reads numbers as people write them: `1.5`, `1,5`, `1 234,5`, `1.234,5` or `1,234.5`. Thread-safe.
class NumberReader {
 public:
  /// The mark is `.` or `,`, if the user has named it.
  explicit NumberReader(std::optional<char> decimal_mark) : mark_(decimal_mark) {}

  /// The number as a server reads it; its own text if that will do. Throws a corrupt Error, which names the
  /// field, for what is no number, or one such as `1,234` while the mark is unknown.
  [[nodiscard]] PaddedView text_of(const Node& value, Arena& arena);
  [[nodiscard]] std::int64_t whole(const Node& value, Arena& arena);

  /// `1.234` is taken to have a decimal point. Throws a corrupt Error if another number has had a decimal
  /// comma.
  void check_marks() const;
  /// For the next file.
  void forget_marks();

 private:
  struct Example {
    std::atomic<bool> is_known = false;
    std::string text;
  };

  void note(Example& example, const Node& value);

  std::optional<char> mark_;
  mutable std::mutex mutex_;
  Example doubtful_point_;
  Example decimal_comma_;
};

/// As `NumberReader::text_of`, for degrees, which never have thousands.
[[nodiscard]] PaddedView coordinate_text(const Node& value, Arena& arena);

/// As Java prints it: an integer as it is, and a real as a double.
[[nodiscard]] PaddedView java_number(const Node& number, Arena& arena);
[[nodiscard]] PaddedView java_number(double number, Arena& arena);

}  // namespace rdbkit::rows
