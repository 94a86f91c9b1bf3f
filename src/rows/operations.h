#pragma once

#include <span>

#include "expression.h"

/// What expressions do with values. All throw a corrupt Error for values that do not fit.
namespace rdbkit::rows {

/// `operation` is one of `+-*/%^`. Text is read as a number, except that `+` joins it.
[[nodiscard]] Value calculate(char operation, const Value& left, const Value& right, Scope& scope);
/// As numbers if either is one. Null is below all else.
[[nodiscard]] std::partial_ordering compare(const Value& left, const Value& right, Scope& scope);
[[nodiscard]] Value number_of(const Value& value, Scope& scope);
[[nodiscard]] Value integer_value(std::int64_t number, Scope& scope);
/// Of any value but null, an array or an object.
[[nodiscard]] PaddedView text_of(const Value& value);
/// A member of an object, or an item of an array; null if there is none.
[[nodiscard]] Value element_of(const Value& container, const Value& name);

struct Method {
  std::string_view name;
  std::size_t least_arguments;
  std::size_t most_arguments;
  Value (*call)(const Value& self, std::span<const Value> arguments, Scope& scope);
};

[[nodiscard]] std::span<const Method> methods();

}  // namespace rdbkit::rows
