#pragma once

#include "fields.h"
#include "json.h"
#include "rdbkit/rows/mapper.h"

namespace rdbkit::rows {

/// Makes a key or a member from a record, for one thread.
class Joiner {
 public:
  Joiner(Joining joining, FieldNames& names);

  /// As the input spells them.
  [[nodiscard]] const std::vector<std::string>& fields() const { return joining_.fields; }
  /// It lives until the next call. Throws an Error if a field is missing, unless the joining is Embulk's.
  [[nodiscard]] std::string_view join(const Row& row, Arena& arena, Remarks& remarks);
  /// The same, but a field that is an array gives one text for each item, and Embulk's empty text gives none.
  void join_each(const Row& row, Arena& arena, Remarks& remarks, std::vector<std::string_view>& texts);

 private:
  void join_embulks(const Row& row, Arena& arena, Remarks& remarks);
  [[nodiscard]] const Node* find_in_text(const Row& row, std::string_view path, Arena& arena);

  Joining joining_;
  std::string text_;
  std::unique_ptr<JsonParser> parser_;
  Row parsed_;
};

}  // namespace rdbkit::rows
