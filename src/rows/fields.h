#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rdbkit/rows/row.h"

namespace rdbkit::rows {

/// Checks the names that a job uses against the columns of its input, and notes them.
class FieldNames {
 public:
  /// With nullptr, each record has its own fields, and every name passes.
  explicit FieldNames(const std::vector<std::string>* columns)
      : has_columns_(columns != nullptr),
        known_(columns != nullptr ? *columns : std::vector<std::string>()) {}

  /// The name as the input spells it, whatever its letter case and spaces. Throws a usage Error that lists
  /// the fields if there is none.
  [[nodiscard]] std::string use(const std::string& name);
  /// For a field that a step makes, or gives a new value. Only the latter is looked for as in `use`.
  [[nodiscard]] std::string make(const std::string& name, bool is_known_one = false);
  /// Those that the input must supply.
  [[nodiscard]] const std::vector<std::string>& wanted() const { return wanted_; }

 private:
  [[nodiscard]] std::optional<std::string> find(const std::string& name) const;

  bool has_columns_;
  std::vector<std::string> known_;
  std::vector<std::string> wanted_;
};

/// Throws the Error of a bad record that lacks this field.
[[noreturn]] void fail_missing(const Row& row, std::string_view name);

}  // namespace rdbkit::rows
