#include "exported.h"

#include "rdbkit/base/base64.h"
#include "rdbkit/base/text.h"
#include "xml.h"

namespace rdbkit::rows {

bool Exported::has(std::string_view name) const {
  const Node* const node = members_.find(name);
  return node != nullptr && !node->is_absent();
}

const Node& Exported::member(std::string_view name) const {
  if (!has(name)) fail(ErrorKind::corrupt, "it is no record of an export: \"{}\" is missing", name);
  return *members_.find(name);
}

PaddedView Exported::decoded(PaddedView text) const {
  if (!is_base64_) return text;
  const std::optional<std::string> bytes = from_base64(text);
  if (!bytes) fail(ErrorKind::corrupt, "\"{}\" is not base64", printable_key(text));
  return arena_.store(*bytes);
}

PaddedView Exported::data_in(const Node& node) const {
  if (node.is_container() || node.is_absent())
    fail(ErrorKind::corrupt, "its value does not have the form that its type needs");
  return node.kind == Node::Kind::text ? decoded(node.text) : node.text;
}

PaddedView Exported::word(std::string_view name) const {
  const Node& node = member(name);
  if (node.is_container()) fail(ErrorKind::corrupt, "\"{}\" is not a single value", name);
  return arena_.store(trim(node.text));
}

std::optional<std::int64_t> Exported::number(std::string_view name) const {
  if (!has(name) || word(name).empty()) return std::nullopt;
  const auto number = parse_number<std::int64_t>(word(name));
  if (!number) fail(ErrorKind::corrupt, "{}: \"{}\" is not a whole number", name, printable_key(word(name)));
  return number;
}

std::vector<Exported> Exported::objects(std::string_view name) const {
  std::vector<Exported> list;
  for_each(name, [&](const Node& item) {
    if (item.kind != Node::Kind::object)
      fail(ErrorKind::corrupt, "the items of \"{}\" must be objects for its type", name);
    list.emplace_back(item.children(), is_base64_, arena_);
  });
  return list;
}

void Exported::add_pairs(std::string_view name, std::vector<std::string_view>& words,
                         bool values_are_data) const {
  if (!has(name)) return;
  const Node& object = member(name);
  if (object.kind == Node::Kind::array || !trim(object.text).empty())
    fail(ErrorKind::corrupt, "\"{}\" must be an object for its type", name);
  for (const Node& field : object.children()) {
    const Node* const given_name = field.name == kXmlEntry ? field.children().find("name") : nullptr;
    const Node* const text = given_name != nullptr ? field.children().find("") : &field;
    words.push_back(decoded(given_name != nullptr ? given_name->text : field.name));
    if (text == nullptr) {
      words.emplace_back();
    } else {
      words.push_back(values_are_data ? data_in(*text) : text->text);
    }
  }
}

}  // namespace rdbkit::rows
