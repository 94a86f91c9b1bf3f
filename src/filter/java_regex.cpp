#include "java_regex.h"

#include <algorithm>
#include <array>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::filter {
namespace {

constexpr auto kPosixClasses =
    std::to_array<std::string_view>({"Lower", "Upper", "ASCII", "Alpha", "Digit", "Alnum", "Punct", "Graph",
                                     "Print", "Blank", "Cntrl", "XDigit", "Space"});
constexpr int kMaxClassNesting = 32;

class Translator {
 public:
  explicit Translator(std::string_view pattern) : pattern_(pattern), rest_(pattern) {}

  std::string translate() {
    std::string result;
    while (!rest_.empty()) result += accept("[") ? character_class(0) : atom(false);
    return result;
  }

 private:
  bool accept(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  std::string take(std::size_t size) {
    std::string taken(rest_.substr(0, size));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string take_through(std::string_view end) {
    return take(std::min(rest_.find(end), rest_.size()) + end.size());
  }

  std::optional<unsigned> code_unit() {
    const std::optional<unsigned> code =
        rest_.starts_with("\\u") ? parse_hex(rest_.substr(2), 4) : std::nullopt;
    if (code) rest_.remove_prefix(6);
    return code;
  }

  std::string atom(bool in_class) {
    if (rest_.starts_with("\\Q")) return take_through("\\E");
    if (std::optional<unsigned> code = code_unit()) {
      if (*code >> 10 == 0x36) code = 0x10000 + ((*code & 0x3ff) << 10) + (code_unit().value_or(0) & 0x3ff);
      return fmt::format("\\x{{{:x}}}", *code);
    }
    for (const std::string_view name : kPosixClasses) {
      const bool negated = accept(fmt::format("\\P{{{}}}", name));
      if (!negated && !accept(fmt::format("\\p{{{}}}", name))) continue;
      const std::string posix = fmt::format("[:{}{}:]", negated ? "^" : "", lower_case(name));
      return in_class ? posix : fmt::format("[{}]", posix);
    }
    if (accept("\\p{Is")) return "\\p{";
    if (accept("\\P{Is")) return "\\P{";
    return take(rest_.starts_with('\\') ? 2 : 1);
  }

  // Follows an opening bracket. Each operand of `&&` is a union, and all but the last become lookaheads.
  std::string character_class(int depth) {  // NOLINT(misc-no-recursion): bounded by kMaxClassNesting
    if (depth > kMaxClassNesting)
      fail(ErrorKind::usage, "bad pattern \"{}\": brackets nest too deeply", pattern_);
    const bool negated = accept("^");
    std::string required;
    std::string nested;
    std::string members = accept("]") ? "\\]" : "";
    const auto take_union = [&] {
      if (members.starts_with('^')) members.insert(0, "\\");
      const std::string choices = (members.empty() ? "(?!)" : fmt::format("[{}]", members)) + nested;
      members.clear();
      nested.clear();
      return choices;
    };
    while (!accept("]")) {
      if (rest_.empty()) fail(ErrorKind::usage, "bad pattern \"{}\": a [ is never closed", pattern_);
      if (accept("&&")) {
        required += fmt::format("(?={})", take_union());
      } else if (rest_.starts_with("[:") && rest_.contains(":]")) {
        members += take_through(":]");
      } else if (accept("[")) {
        nested += "|" + character_class(depth + 1);
      } else {
        members += atom(true);
      }
    }
    if (required.empty() && nested.empty()) return fmt::format("[{}{}]", negated ? "^" : "", members);
    const std::string all = fmt::format("{}(?:{})", required, take_union());
    return negated ? fmt::format("(?:(?!{})(?s:.))", all) : fmt::format("(?:{})", all);
  }

  std::string_view pattern_;
  std::string_view rest_;
};

}  // namespace

std::string translate_java_regex(std::string_view pattern) { return Translator(pattern).translate(); }

}  // namespace rdbkit::filter
