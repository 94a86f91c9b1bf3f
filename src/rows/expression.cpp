// From the loosest binding to the tightest:  ?: and ? :   or   and   comparisons   + -   * / %   ^   ! -   .
// []

#include "expression.h"

#include <fmt/format.h>

#include "json.h"
#include "operations.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::rows {
namespace {

using Kind = Node::Kind;

// These bound the recursion, in compiling and in running.
constexpr std::size_t kMaxTextBytes = 4096;
constexpr std::size_t kMaxNesting = 64;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_in_name(char letter) {
  return std::isalnum(byte_at(&letter)) != 0 || letter == '_' || letter == '$' || byte_at(&letter) >= 0x80;
}

Expression constant(Value value) {
  return [value] { return value; };
}

// NOLINTBEGIN(misc-no-recursion)
class Compiler {
 public:
  Compiler(std::string_view text, Scope& scope) : text_(text), rest_(text), scope_(scope) {}

  Expression whole() {
    if (text_.size() > kMaxTextBytes)
      fail(ErrorKind::usage, "an expression is above the limit of {} bytes", kMaxTextBytes);
    Expression expression = choice();
    if (take("=")) refuse("to compare, write ==");
    if (!rest_.empty()) refuse("an operator should follow");
    return expression;
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    fail(ErrorKind::usage, "the expression \"{}\", at character {}: {}", text_,
         text_.size() - rest_.size() + 1, cause);
  }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
    const bool continues =
        is_in_name(token.front()) && rest_.size() > token.size() && is_in_name(rest_[token.size()]);
    if (continues || lower_case(rest_.substr(0, token.size())) != token) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!take(token)) refuse(fmt::format("{} should follow", token));
  }
  std::string name() {
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_in_name));
    if (word.empty()) refuse("a name or a value should follow");
    rest_.remove_prefix(word.size());
    return word;
  }
  std::optional<std::string> quoted() {
    const char quote = take("'") ? '\'' : '"';
    if (quote == '"' && !take("\"")) return std::nullopt;
    for (std::string text;; text += quote, rest_.remove_prefix(1)) {
      const std::size_t end = rest_.find(quote);
      if (end == std::string_view::npos) refuse("the quote is not closed");
      text += rest_.substr(0, end);
      rest_.remove_prefix(end + 1);
      if (!rest_.starts_with(quote)) return text;
    }
  }
  std::string required_quoted() {
    std::optional<std::string> text = quoted();
    if (!text) refuse("text in quotes should follow");
    return *text;
  }
  // After the opening bracket.
  std::vector<Expression> arguments(std::size_t least, std::size_t most) {
    std::vector<Expression> list;
    while (!take(")")) {
      if (!list.empty()) expect(",");
      list.push_back(choice());
    }
    if (list.size() < least || list.size() > most)
      refuse(fmt::format("it takes {} arguments, not {}", list.size() < least ? least : most, list.size()));
    return list;
  }

  Expression choice() {
    if (++depth_ > kMaxNesting) refuse(fmt::format("it nests deeper than the limit of {}", kMaxNesting));
    Expression first = logic(false);
    if (take("?:")) {
      first = [first, other = choice()] {
        const Value value = first();
        return value.container == nullptr && value.text.empty() ? other() : value;
      };
    } else if (take("?")) {
      Expression then = choice();
      expect(":");
      first = [first, then = std::move(then), otherwise = choice()] {
        return first().truth() ? then() : otherwise();
      };
    }
    --depth_;
    return first;
  }

  Expression logic(bool is_and) {
    const auto operand = [&] { return is_and ? comparison() : logic(true); };
    Expression left = operand();
    while (is_and ? take("and") || take("&&") : take("or") || take("||"))
      left = [is_and, first = std::move(left), second = operand()] {
        return Value::of(first().truth() == is_and ? second().truth() : !is_and);
      };
    return left;
  }

  Expression comparison() {
    struct Relation {
      std::string_view sign;
      std::string_view word;
      bool (*holds)(std::partial_ordering);
    };
    static constexpr auto kRelations = std::to_array<Relation>({
        {"==", "eq", [](std::partial_ordering order) { return std::is_eq(order); }},
        {"!=", "ne", [](std::partial_ordering order) { return std::is_neq(order); }},
        {"<=", "le", [](std::partial_ordering order) { return std::is_lteq(order); }},
        {">=", "ge", [](std::partial_ordering order) { return std::is_gteq(order); }},
        {"<", "lt", [](std::partial_ordering order) { return std::is_lt(order); }},
        {">", "gt", [](std::partial_ordering order) { return std::is_gt(order); }},
    });
    Expression left = arithmetic(0);
    if (take("matches")) {
      return [&scope = scope_, left, regex = filter::Regex(required_quoted(), filter::Regex::Extent::whole)] {
        const Value value = left();
        if (!value.is_null()) scope.matcher.set_text(text_of(value));
        return Value::of(!value.is_null() && scope.matcher.matches(regex));
      };
    }
    for (const Relation& relation : kRelations) {
      if (take(relation.sign) || take(relation.word))
        return [&scope = scope_, holds = relation.holds, left, right = arithmetic(0)] {
          return Value::of(holds(compare(left(), right(), scope)));
        };
    }
    return left;
  }

  Expression arithmetic(std::size_t level) {
    constexpr std::array<std::string_view, 3> kLevels = {"+-", "*/%", "^"};
    if (level == kLevels.size()) return unary();
    Expression left = arithmetic(level + 1);
    while (true) {
      const std::string_view signs = kLevels.at(level);
      const auto* sign = std::ranges::find_if(signs, [&](char each) { return take({&each, 1}); });
      if (sign == signs.end()) return left;
      left = [&scope = scope_, operation = *sign, first = std::move(left), second = arithmetic(level + 1)] {
        const Value value = first();
        return calculate(operation, value, second(), scope);
      };
    }
  }

  Expression unary() {
    bool negates = false;
    bool has_not = false;
    for (; take("!") || take("not"); has_not = true) negates = !negates;
    const bool has_minus = take("-");
    Expression operand = postfix(primary());
    if (has_minus)
      operand = [&scope = scope_, operand] {
        return calculate('-', {Kind::integer, "0"_padded}, operand(), scope);
      };
    return has_not ? [negates, operand] { return Value::of(operand().truth() != negates); } : operand;
  }

  Expression postfix(Expression value) {
    while (true) {
      if (take("[")) {
        value = [container = std::move(value), index = choice()] { return element_of(container(), index()); };
        expect("]");
      } else if (const bool is_safe = take("?."); is_safe || take(".")) {
        value = member(std::move(value), is_safe);
      } else {
        return value;
      }
    }
  }

  Expression member(Expression owner, bool is_safe) {
    const std::string word = name();
    if (!take("(")) {
      // A date is its own `time`.
      return [owner = std::move(owner), key = Value{Kind::text, scope_.constants.store(word)}] {
        const Value value = owner();
        return key.text == "time" && value.kind == Kind::integer ? value : element_of(value, key);
      };
    }
    const auto method = std::ranges::find(methods(), word, &Method::name);
    if (method == methods().end()) {
      std::vector<std::string_view> known;
      for (const Method& each : methods()) known.push_back(each.name);
      refuse(fmt::format("the method {} is unknown; there are {}", word, fmt::join(known, ", ")));
    }
    return [&scope = scope_, call = method->call, is_safe, owner = std::move(owner),
            list = arguments(method->least_arguments, method->most_arguments)] {
      const Value self = owner();
      std::array<Value, 2> values;
      std::ranges::transform(list, values.begin(), [](const Expression& each) { return each(); });
      return is_safe && self.is_null() ? self : call(self, std::span(values).first(list.size()), scope);
    };
  }

  Expression primary() {
    if (take("(")) {
      Expression inner = choice();
      expect(")");
      return inner;
    }
    if (const auto text = quoted()) return constant({Kind::text, scope_.constants.store(*text)});
    if (take("[")) return quoted_field("]", false);
    if (take("#")) return variable();
    if (!rest_.empty() && is_digit(rest_.front())) return number();
    if (take("null")) return constant({});
    if (const bool truth = take("true"); truth || take("false")) return constant(Value::of(truth));
    const std::string word = name();
    if (word == "new" && rest_.starts_with(' ')) refuse("new makes a Java object, which rft cannot");
    if (!take("(")) return field(word, false);
    if (word == "T") refuse("T(...) names a Java type, which rft cannot");
    if (word != "get" && word != "remove")
      refuse(fmt::format("the function {} is unknown; there are get and remove", word));
    return quoted_field(")", word == "remove");
  }

  Expression quoted_field(std::string_view closer, bool removes) {
    Expression value = field(required_quoted(), removes);
    expect(closer);
    return value;
  }

  Expression field(const std::string& word, bool removes) {
    return [&scope = scope_, removes, key = scope_.constants.store(scope_.names.use(word))] {
      if (removes) scope.removed.push_back(key);
      return Value::of(scope.row->fields().find_path(key));
    };
  }

  Expression number() {
    std::size_t size = 0;
    for (std::size_t tried = 1; tried <= rest_.size() && tried < size + 4; ++tried) {
      if (json_number_kind(rest_.substr(0, tried)) != Kind::text) size = tried;
    }
    const PaddedView text = scope_.constants.store(rest_.substr(0, size));
    rest_.remove_prefix(size);
    static_cast<void>(take("l"));
    return constant({json_number_kind(text), text});
  }

  Expression variable() {
    const std::string word = name();
    Scope& scope = scope_;
    if (const auto known = scope.variables.find(word); known != scope.variables.end())
      return own_variable(known->second);
    if (word == "index")
      return [&scope] { return integer_value(static_cast<std::int64_t>(scope.index), scope); };
    if (word == "geo") return geo();
    if (word == "redis" || word == "faker")
      refuse(fmt::format("#{} is one of RIOT's Java objects, which rft lacks", word));
    if (word != "date" && word != "number")
      refuse(fmt::format("#{} is unknown; --var defines a variable", word));
    expect(".");
    expect("parse");
    expect("(");
    return [&scope, is_date = word == "date", text = arguments(1, 1).front()] {
      const Value value = text();
      if (value.is_null()) return value;
      if (!is_date) return number_of(value, scope);
      return integer_value(std::chrono::floor<std::chrono::milliseconds>(scope.dates.parse(text_of(value)))
                               .time_since_epoch()
                               .count(),
                           scope);
    };
  }

  Expression geo() {
    expect("(");
    return [&scope = scope_, list = arguments(2, 2)] {
      const std::array values = {list[0](), list[1]()};
      if (values[0].text.empty() || values[1].text.empty()) return Value();
      const auto degrees = [&](const Value& value) {
        return coordinate_text({"#geo"_padded, value.text}, *scope.arena);
      };
      return Value{Kind::text,
                   scope.arena->store(scope.arena->store(degrees(values[0]), ","), degrees(values[1]))};
    };
  }

  Expression own_variable(Scope::Variable& variable) {
    const bool counts = take("++");
    scope_.has_counters = scope_.has_counters || counts;
    return [&scope = scope_, &variable, counts] {
      const Value value = {variable.kind, scope.arena->store(variable.text.view())};
      if (!counts) return value;
      const Value next = calculate('+', number_of(value, scope), {Kind::integer, "1"_padded}, scope);
      variable = {next.kind, Buffer(next.text)};
      return value;
    };
  }

  std::string_view text_;
  std::string_view rest_;
  Scope& scope_;
  std::size_t depth_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

Expression compile(std::string_view text, Scope& scope) { return Compiler(text, scope).whole(); }

}  // namespace rdbkit::rows
