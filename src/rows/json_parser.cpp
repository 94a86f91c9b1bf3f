// The only file that sees simdjson, which is slow to compile.

#include <simdjson.h>

#include "json.h"
#include "rdbkit/base/error.h"

namespace rdbkit::rows {

namespace json = simdjson::ondemand;
using Kind = Node::Kind;

struct JsonParser::State {
  [[nodiscard]] PaddedView kept(std::string_view decoded, const char* raw) const {
    // Most strings have no escape, and can be viewed where they are.
    const PaddedView plain(raw, decoded.size());
    return !plain.contains('\\') ? plain : arena->store(decoded);
  }

  // NOLINTBEGIN(misc-no-recursion): see kMaxDepth
  Kind add_contents(json::value container, std::size_t depth) {
    if (depth > kMaxDepth) fail(ErrorKind::corrupt, "it nests deeper than the limit of {}", kMaxDepth);
    if (container.type() == json::json_type::array) {
      for (json::value item : container.get_array()) add({}, item, depth);
      return Kind::array;
    }
    for (json::field member : container.get_object()) {
      const char* const raw = member.key().raw();
      const PaddedView name = kept(member.unescaped_key(), raw);
      add(name, member.value(), depth);
    }
    return Kind::object;
  }

  void add(PaddedView name, json::value& value, std::size_t depth) {
    if (row->nodes.size() >= max_values)
      fail(ErrorKind::corrupt, "it has more than {} values; --max-record-size raises the limit", max_values);
    const json::json_type type = value.type();
    if (type == json::json_type::array || type == json::json_type::object) {
      const std::size_t index = row->open(name, Kind::object);
      const Kind kind = add_contents(value, depth + 1);
      row->nodes[index].kind = kind;
      return row->close(index);
    }
    const std::string_view token = value.raw_json_token();
    if (type == json::json_type::string) return row->add(name, kept(value.get_string(), token.data() + 1));
    const PaddedView text(token.data(), token.find_last_not_of(" \t\r\n") + 1);
    if (text == "null") return row->add(name, {}, Kind::null);
    const Kind kind = text == "true" || text == "false" ? Kind::boolean : json_number_kind(text);
    if (kind == Kind::text)
      fail(ErrorKind::corrupt, "it is not JSON: {} is no value", std::string(text.substr(0, 40)));
    row->add(name, text, kind);
  }
  // NOLINTEND(misc-no-recursion)

  std::uint64_t max_values;
  json::parser parser{};
  Row* row = nullptr;
  Arena* arena = nullptr;
};

JsonParser::JsonParser(std::uint64_t max_values) : state_(new State{max_values}) {}

JsonParser::~JsonParser() = default;

Kind JsonParser::add_contents(PaddedView text, Row& row, Arena& arena) {
  static_assert(simdjson::SIMDJSON_PADDING <= kPadding);
  state_->row = &row;
  state_->arena = &arena;
  // simdjson takes the byte after an unfinished text for its next token, so that must lead nowhere.
  if (!std::string_view("\n\r, ").contains(*(text.data() + text.size())))
    text = arena.store(text, " ").slice(0, text.size());
  try {
    json::document document = state_->parser.iterate(text.data(), text.size(), text.size() + kPadding);
    if (document.is_scalar()) fail(ErrorKind::corrupt, "it is not a JSON object");
    const Kind kind = state_->add_contents(document.get_value(), 1);
    if (document.current_location().error() == simdjson::SUCCESS)
      fail(ErrorKind::corrupt, "it is not JSON: more follows its end");
    return kind;
  } catch (const simdjson::simdjson_error& error) {
    constexpr const char* kBadStructure =
        "a comma, a bracket or a quote is missing or too many, or it has a comment or a word such as NaN";
    const bool is_structure =
        error.error() == simdjson::TAPE_ERROR || error.error() == simdjson::INCOMPLETE_ARRAY_OR_OBJECT;
    fail(ErrorKind::corrupt, "it is not JSON: {}", is_structure ? kBadStructure : error.what());
  }
}

void JsonParser::add(PaddedView name, PaddedView text, Row& row, Arena& arena) {
  const std::size_t index = row.open(name, Kind::object);
  const Kind kind = add_contents(text, row, arena);
  row.nodes[index].kind = kind;
  row.close(index);
}

Kind json_number_kind(std::string_view text) {
  const auto skip = [&](std::string_view letters) {
    const bool has_one = !text.empty() && letters.contains(text.front());
    if (has_one) text.remove_prefix(1);
    return has_one;
  };
  const auto skip_digits = [&] {
    const std::size_t before = text.size();
    while (!text.empty() && text.front() >= '0' && text.front() <= '9') text.remove_prefix(1);
    return text.size() < before;
  };
  skip("-");
  if (!skip("0") && !skip_digits()) return Kind::text;
  if (text.empty()) return Kind::integer;
  if (skip(".") && !skip_digits()) return Kind::text;
  if (skip("eE")) {
    skip("+-");
    if (!skip_digits()) return Kind::text;
  }
  return text.empty() ? Kind::real : Kind::text;
}

}  // namespace rdbkit::rows
