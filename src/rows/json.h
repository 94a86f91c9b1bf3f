#pragma once

#include <memory>

#include "rdbkit/rows/row.h"

namespace rdbkit::rows {

/// Reads JSON into nodes. Each serves one thread.
class JsonParser {
 public:
  explicit JsonParser(std::uint64_t max_values = 1'000'000);
  JsonParser(const JsonParser&) = delete;
  JsonParser& operator=(const JsonParser&) = delete;
  ~JsonParser();

  /// Adds the members of the object in `text`, or the items of the array, and returns which it was. They view
  /// `text` and `arena`. Throws a corrupt Error.
  Node::Kind add_contents(PaddedView text, Row& row, Arena& arena);
  /// Adds the object or the array as one field.
  void add(PaddedView name, PaddedView text, Row& row, Arena& arena);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Integer or real, if `text` is a number in JSON's grammar; otherwise text.
[[nodiscard]] Node::Kind json_number_kind(std::string_view text);

/// As an object, without spaces.
void write_json(Node::Range fields, Buffer& out, bool keeps_nulls);
void write_json(const Node& value, Buffer& out, bool keeps_nulls);

/// The text of a value that must be a single one. An array or an object is given as JSON.
[[nodiscard]] PaddedView text_or_json(const Node& value, Arena& arena);

}  // namespace rdbkit::rows
