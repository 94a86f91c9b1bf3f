#pragma once

#include <functional>
#include <map>

#include "fields.h"
#include "numbers.h"
#include "rdbkit/filter/regex.h"
#include "times.h"

/// The part of Spring's expression language that RIOT's users write.
namespace rdbkit::rows {

/// A number keeps its text, so that copying never changes it. A date is its Unix milliseconds.
struct Value {
  Node::Kind kind = Node::Kind::null;
  PaddedView text{};
  /// For an array or an object.
  const Node* container = nullptr;

  [[nodiscard]] static Value of(const Node* node);
  [[nodiscard]] static Value of(bool truth) {
    return {Node::Kind::boolean, truth ? "true"_padded : "false"_padded};
  }
  [[nodiscard]] bool is_null() const { return kind == Node::Kind::null; }
  /// Throws a corrupt Error unless it is true or false.
  [[nodiscard]] bool truth() const;
};

/// What one thread's expressions share.
struct Scope {
  struct Variable {
    Node::Kind kind;
    Buffer text;
  };

  FieldNames& names;
  TimeFormat dates;
  NumberReader& numbers;
  std::map<std::string, Variable> variables{};
  /// Whether an expression changes a variable, so that records must come in order.
  bool has_counters = false;
  Arena constants{};
  filter::Matcher matcher{};

  /// These change with each record.
  const Row* row = nullptr;
  Arena* arena = nullptr;
  std::uint64_t index = 0;
  /// What `remove` has taken. The caller removes those fields.
  std::vector<PaddedView> removed{};
};

/// Throws a corrupt Error for a record that it cannot work on.
using Expression = std::function<Value()>;

/// Throws a usage Error that names the place. `scope` must outlive the expression.
[[nodiscard]] Expression compile(std::string_view text, Scope& scope);

}  // namespace rdbkit::rows
