#include "embulk_columns.h"

#include "json.h"
#include "rdbkit/base/text.h"

namespace rdbkit::rows {
namespace {

using Kind = Node::Kind;
using Type = EmbulkColumns::Type;

bool is_true(std::string_view text) {
  const std::string word = lower_case(text);
  return word == "true" || word == "yes" || word == "t" || word == "y" || word == "on" || word == "1";
}

}  // namespace

void EmbulkStep::add_typed(const EmbulkColumns::Column& column, const Node* value, Arena& arena) {
  if (value == nullptr || value->kind == Kind::null) return;
  const PaddedView name = arena.store(column.name);
  const PaddedView text = text_or_json(*value, arena);
  const Node single = {name, text, 1, value->is_number() ? value->kind : Kind::text};
  switch (column.type) {
    case Type::string:
      return typed_.add(name, value->is_number() ? java_number(*value, arena) : text);
    case Type::integer:
      return typed_.add(name, arena.store(std::to_string(numbers_->whole(single, arena))));
    case Type::real:
      return typed_.add(name, java_number({name, numbers_->text_of(single, arena), 1, Kind::real}, arena));
    case Type::boolean:
      return typed_.add(name, is_true(text) ? "true"_padded : "false"_padded);
    case Type::timestamp:
      if (column.format && columns_->time_format)
        typed_.add(name, arena.store(columns_->time_format->format(column.format->parse(text))));
      return;
    case Type::json:
      return parser_->add(name, text, typed_, arena);
  }
}

// The last JSON column that has it wins.
const Node* EmbulkStep::find_member(std::string_view name) const {
  const Node* found = nullptr;
  for (const Node& column : typed_.fields()) {
    if (const Node* member = column.kind == Kind::object ? column.children().find(name) : nullptr)
      found = member;
  }
  return found;
}

void EmbulkStep::operator()(Row& row, Arena& arena) {
  const EmbulkColumns& settings = *columns_;
  typed_.nodes.clear();
  if (settings.record_column) {
    typed_.add(arena.store(*settings.record_column), {}, Kind::object);
    typed_.nodes.append_range(row.nodes);
    typed_.close(0);
  }
  for (const EmbulkColumns::Column& column : settings.columns) {
    const Node* value = row.fields().find(column.name);
    // With a text for null, an empty cell is an empty string.
    const Node empty = {{}, {}, 1, Kind::text};
    if (settings.null_text && value == nullptr && column.type == Type::string) value = &empty;
    if (value != nullptr && value->text != settings.null_text) add_typed(column, value, arena);
  }
  for (const EmbulkColumns::Expansion& expansion : settings.expansions) {
    const Node* const json = typed_.fields().find(expansion.column);
    if (json == nullptr) continue;
    row.nodes.assign(json, json + json->size);
    if (json->kind == Kind::text) {
      row.nodes.clear();
      parser_->add({}, json->text, row, arena);
    }
    if (!expansion.keeps_column) typed_.set(arena.store(expansion.column), nullptr);
    for (const EmbulkColumns::Column& column : expansion.columns)
      add_typed(column, row.nodes.front().children().find_path(expansion.root + column.name), arena);
  }
  row.nodes.clear();
  for (std::size_t place = 0; const EmbulkColumns::Part& part : settings.parts) {
    const PaddedView name = arena.store(std::to_string(place++));
    const Node* const value = part.is_json_member ? find_member(part.name) : typed_.fields().find(part.name);
    if (value != nullptr)
      row.add(name, value->is_number() ? java_number(*value, arena) : text_or_json(*value, arena));
  }
}

}  // namespace rdbkit::rows
