#include "operations.h"

#include <cmath>
#include <cwctype>
#include <locale>

#include "json.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/base/utf8.h"

namespace rdbkit::rows {
namespace {

using Kind = Node::Kind;
using Arguments = std::span<const Value>;

bool is_number(const Value& value) { return value.kind == Kind::integer || value.kind == Kind::real; }
double real_of(const Value& number) { return parse_number<double>(number.text).value_or(NAN); }
std::optional<std::int64_t> integer_of(const Value& number) {
  return number.kind == Kind::integer ? parse_number<std::int64_t>(number.text) : std::nullopt;
}

Value text_value(std::string_view text, Scope& scope) { return {Kind::text, scope.arena->store(text)}; }

// As in Java, a division is cut off.
std::int64_t calculate_whole(char operation, std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  bool overflows = false;
  if (operation == '+') overflows = __builtin_add_overflow(left, right, &result);
  if (operation == '-') overflows = __builtin_sub_overflow(left, right, &result);
  if (operation == '*') overflows = __builtin_mul_overflow(left, right, &result);
  if (operation == '/' || operation == '%') {
    if (right == 0) fail(ErrorKind::corrupt, "{} is divided by 0", left);
    overflows = left == INT64_MIN && right == -1;
    if (!overflows) result = operation == '/' ? left / right : left % right;
  }
  if (overflows) fail(ErrorKind::corrupt, "{} {} {} does not fit in 64 bits", left, operation, right);
  return result;
}

double calculate_real(char operation, double left, double right) {
  switch (operation) {
    case '+':
      return left + right;
    case '-':
      return left - right;
    case '*':
      return left * right;
    case '/':
      return left / right;
    case '%':
      return std::fmod(left, right);
    default:
      return std::pow(left, right);
  }
}

std::vector<std::size_t> character_offsets(std::string_view text) {
  std::vector<std::size_t> offsets;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (text[at] & 0xc0) != 0x80) offsets.push_back(at);
  }
  return offsets;
}

Value length(const Value& self, Arguments /*arguments*/, Scope& scope) {
  if (self.container == nullptr)
    return integer_value(std::ssize(character_offsets(text_of(self))) - 1, scope);
  std::int64_t count = 0;
  for ([[maybe_unused]] const Node& child : self.container->children()) ++count;
  return integer_value(count, scope);
}

Value substring(const Value& self, Arguments arguments, Scope& scope) {
  const std::vector<std::size_t> offsets = character_offsets(text_of(self));
  const auto place = [&](const Value& value) {
    return static_cast<std::size_t>(integer_of(number_of(value, scope)).value_or(-1));
  };
  const std::size_t begin = place(arguments[0]);
  const std::size_t end = arguments.size() > 1 ? place(arguments[1]) : offsets.size() - 1;
  if (begin > end || end >= offsets.size())
    fail(ErrorKind::corrupt, "substring reaches outside \"{}\"", printable_key(self.text));
  return {Kind::text, self.text.slice(offsets[begin], offsets[end] - offsets[begin])};
}

Value replace(const Value& self, Arguments arguments, Scope& scope) {
  const std::string_view from = text_of(arguments[0]);
  std::string result;
  std::string_view rest = text_of(self);
  for (std::size_t at = 0; !from.empty() && (at = rest.find(from)) != std::string_view::npos;
       rest.remove_prefix(at + from.size()))
    result.append(rest.substr(0, at)).append(text_of(arguments[1]));
  return text_value(result.append(rest), scope);
}

template <bool kIsUpper>
Value with_case(const Value& self, Arguments /*arguments*/, Scope& scope) {
  static const std::locale kUnicode("C.UTF-8");
  std::string result;
  for (std::string_view rest = text_of(self); !rest.empty();) {
    const auto [code, size] = utf8::decode(rest);
    const auto letter = static_cast<wchar_t>(code);
    result += size == 0 ? std::string(1, rest.front())
                        : utf8::encode(static_cast<char32_t>(kIsUpper ? std::toupper(letter, kUnicode)
                                                                      : std::tolower(letter, kUnicode)));
    rest.remove_prefix(std::max(size, 1U));
  }
  return text_value(result, scope);
}

Value as_number(const Value& self, Arguments /*arguments*/, Scope& scope) { return number_of(self, scope); }

}  // namespace

Value Value::of(const Node* node) {
  if (node == nullptr || node->is_absent()) return {};
  return {node->kind, node->text, node->is_container() ? node : nullptr};
}

bool Value::truth() const {
  const std::string word = text.size() <= 5 ? lower_case(text) : "";
  // PostgreSQL writes only the first letter.
  if (word != "true" && word != "false" && word != "t" && word != "f")
    fail(ErrorKind::corrupt, "an expression gives {} in place of true or false",
         is_null() ? "null" : '"' + printable_key(text) + '"');
  return word.front() == 't';
}

PaddedView text_of(const Value& value) {
  if (value.is_null())
    fail(ErrorKind::corrupt,
         "an expression uses a field that it lacks; give that a default, as in (name ?: '')");
  if (value.container != nullptr)
    fail(ErrorKind::corrupt, "an expression takes the array or object \"{}\" for text",
         printable_key(value.container->name));
  return value.text;
}

Value integer_value(std::int64_t number, Scope& scope) {
  return {Kind::integer, scope.arena->store(std::to_string(number))};
}

Value number_of(const Value& value, Scope& scope) {
  if (is_number(value)) return value;
  const PaddedView text = scope.numbers.text_of({"in an expression"_padded, text_of(value)}, *scope.arena);
  if (const auto integer = parse_number<std::int64_t>(text)) return integer_value(*integer, scope);
  return json_number_kind(text) == Kind::real
             ? Value{Kind::real, text}
             : Value{Kind::real, java_number(real_of({Kind::real, text}), *scope.arena)};
}

Value calculate(char operation, const Value& left, const Value& right, Scope& scope) {
  if (operation == '+' && !(is_number(left) && is_number(right)))
    return {Kind::text, scope.arena->store(text_of(left), text_of(right))};
  const Value first = number_of(left, scope);
  const Value second = number_of(right, scope);
  const std::optional<std::int64_t> whole_first = integer_of(first);
  const std::optional<std::int64_t> whole_second = integer_of(second);
  if (whole_first && whole_second && operation != '^')
    return integer_value(calculate_whole(operation, *whole_first, *whole_second), scope);
  const double result = calculate_real(operation, real_of(first), real_of(second));
  if (!std::isfinite(result))
    fail(ErrorKind::corrupt, "{} {} {} is no finite number", std::string_view(first.text), operation,
         std::string_view(second.text));
  if (whole_first && whole_second >= 0 && std::fabs(result) < 0x1p53)
    return integer_value(static_cast<std::int64_t>(result), scope);
  return {Kind::real, java_number(result, *scope.arena)};
}

std::partial_ordering compare(const Value& left, const Value& right, Scope& scope) {
  if (left.is_null() || right.is_null()) return (left.is_null() ? 0 : 1) <=> (right.is_null() ? 0 : 1);
  const auto is_letter = [](const Value& value) { return value.text == "t" || value.text == "f"; };
  if ((left.kind == Kind::boolean && is_letter(right)) || (right.kind == Kind::boolean && is_letter(left)))
    return (left.truth() ? 1 : 0) <=> (right.truth() ? 1 : 0);
  if (!is_number(left) && !is_number(right))
    return std::string_view(text_of(left)) <=> std::string_view(text_of(right));
  const Value first = number_of(left, scope);
  const Value second = number_of(right, scope);
  if (integer_of(first) && integer_of(second)) return integer_of(first) <=> integer_of(second);
  return real_of(first) <=> real_of(second);
}

Value element_of(const Value& container, const Value& name) {
  if (container.container == nullptr) return {};
  if (container.kind != Kind::array) return Value::of(container.container->children().find(text_of(name)));
  for (std::int64_t index = 0; const Node& item : container.container->children()) {
    if (index++ == parse_number<std::int64_t>(text_of(name))) return Value::of(&item);
  }
  return {};
}

std::span<const Method> methods() {
  static constexpr auto kMethods = std::to_array<Method>({
      {"concat", 1, 1,
       [](const Value& self, Arguments with, Scope& scope) {
         return Value{Kind::text, scope.arena->store(text_of(self), text_of(with[0]))};
       }},
      {"contains", 1, 1,
       [](const Value& self, Arguments with, Scope&) {
         return Value::of(text_of(self).contains(text_of(with[0])));
       }},
      {"startsWith", 1, 1,
       [](const Value& self, Arguments with, Scope&) {
         return Value::of(text_of(self).starts_with(text_of(with[0])));
       }},
      {"endsWith", 1, 1,
       [](const Value& self, Arguments with, Scope&) {
         return Value::of(text_of(self).ends_with(text_of(with[0])));
       }},
      {"equals", 1, 1,
       [](const Value& self, Arguments with, Scope& scope) {
         return Value::of(std::is_eq(compare(self, with[0], scope)));
       }},
      {"get", 1, 1, [](const Value& self, Arguments with, Scope&) { return element_of(self, with[0]); }},
      {"isEmpty", 0, 0,
       [](const Value& self, Arguments with, Scope& scope) {
         return Value::of(length(self, with, scope).text == "0");
       }},
      {"toString", 0, 0,
       [](const Value& self, Arguments, Scope&) { return Value{Kind::text, text_of(self)}; }},
      {"trim", 0, 0,
       [](const Value& self, Arguments, Scope& scope) { return text_value(trim(text_of(self)), scope); }},
      {"length", 0, 0, length},
      {"size", 0, 0, length},
      {"replace", 2, 2, replace},
      {"substring", 1, 2, substring},
      {"toLowerCase", 0, 0, with_case<false>},
      {"toUpperCase", 0, 0, with_case<true>},
      {"getTime", 0, 0, as_number},
  });
  return kMethods;
}

}  // namespace rdbkit::rows
