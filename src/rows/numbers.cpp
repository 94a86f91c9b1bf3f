#include "numbers.h"

#include <fmt/format.h>

#include <cmath>

#include "rdbkit/base/error.h"
#include "rdbkit/base/score_text.h"
#include "rdbkit/base/text.h"

namespace rdbkit::rows {
namespace {

bool is_number(std::string_view text) { return !std::isnan(parse_number<double>(text).value_or(NAN)); }

// `1,234,567` without its marks; as it is if they do not stand between groups of three.
std::string without_groups(std::string digits, char mark) {
  std::string plain = digits;
  for (std::size_t end = plain.size(); end > 4 && plain[end - 4] == mark; end -= 4) plain.erase(end - 4, 1);
  const std::size_t first = digits.find_first_not_of("+-");
  const bool is_grouped = !plain.contains(mark) && first != std::string::npos &&
                          digits.find(mark) - first <= 3 && digits[first] != '0';
  return is_grouped ? plain : digits;
}

std::optional<std::string> read_with(std::string text, char decimal_mark) {
  for (const std::string_view space : {"\xc2\xa0", "\xe2\x80\xaf", "'"}) {
    for (std::size_t at = 0; (at = text.find(space)) != std::string::npos;)
      text.replace(at, space.size(), " ");
  }
  if (text.starts_with("−")) text.replace(0, std::string_view("−").size(), "-");
  const std::size_t mark = std::min(text.size(), text.find(decimal_mark));
  std::string number =
      without_groups(without_groups(text.substr(0, mark), ' '), decimal_mark == '.' ? ',' : '.');
  if (number.contains('.')) return std::nullopt;
  if (mark < text.size()) number += '.' + text.substr(mark + 1);
  if (number.starts_with('+')) number.erase(0, 1);
  return is_number(number) ? std::optional(number) : std::nullopt;
}

// Whether the point in a plain number could also stand before its last three digits, as in `1.234`.
bool may_part_thousands(std::string_view number) {
  const std::string_view digits = number.substr(number.starts_with('-') ? 1 : 0);
  return digits.size() >= 5 && digits.size() <= 7 && digits[digits.size() - 4] == '.' &&
         digits.front() != '0' && parse_number<unsigned>(digits.substr(digits.size() - 3));
}

PaddedView with_mark(const Node& value, char mark, Arena& arena) {
  if (mark == '.' && is_number(value.text)) return value.text;
  if (const auto number = read_with(std::string(trim(value.text)), mark)) return arena.store(*number);
  fail(ErrorKind::corrupt, "{}: \"{}\" is not a number", std::string_view(value.name),
       printable_key(value.text));
}

}  // namespace

PaddedView NumberReader::text_of(const Node& value, Arena& arena) {
  if (value.is_number()) return with_mark(value, '.', arena);
  if (mark_) return with_mark(value, *mark_, arena);
  if (is_number(value.text)) [[likely]] {
    if (may_part_thousands(value.text)) note(doubtful_point_, value);
    return value.text;
  }
  const auto with_comma = read_with(std::string(trim(value.text)), ',');
  if (!with_comma) return with_mark(value, '.', arena);
  const auto with_point = read_with(std::string(trim(value.text)), '.');
  if (!with_point) note(decimal_comma_, value);
  if (with_point && with_point != with_comma)
    fail(ErrorKind::corrupt, "{}: \"{}\" could be {} or {}; give --decimal-separator . or ,",
         std::string_view(value.name), printable_key(value.text), *with_point, *with_comma);
  return arena.store(*with_comma);
}

std::int64_t NumberReader::whole(const Node& value, Arena& arena) {
  if (const auto integer = parse_number<std::int64_t>(value.text)) return *integer;
  const double number = parse_number<double>(text_of(value, arena)).value_or(NAN);
  if (std::trunc(number) != number || std::fabs(number) > 0x1p53)
    fail(ErrorKind::corrupt, "{}: \"{}\" is not a whole number", std::string_view(value.name),
         printable_key(value.text));
  return static_cast<std::int64_t>(number);
}

void NumberReader::note(Example& example, const Node& value) {
  if (example.is_known) return;
  const std::lock_guard lock(mutex_);
  example.text = fmt::format("\"{}\" ({})", printable_key(value.text), std::string_view(value.name));
  example.is_known = true;
}

void NumberReader::check_marks() const {
  if (!decimal_comma_.is_known || !doubtful_point_.is_known) return;
  const std::lock_guard lock(mutex_);
  fail(ErrorKind::corrupt,
       "the point in {} may part thousands, since the file also has {}; give --decimal-separator . or ,",
       doubtful_point_.text, decimal_comma_.text);
}

void NumberReader::forget_marks() { decimal_comma_.is_known = doubtful_point_.is_known = false; }

PaddedView coordinate_text(const Node& value, Arena& arena) {
  return with_mark(value, value.text.contains(',') ? ',' : '.', arena);
}

PaddedView java_number(double number, Arena& arena) {
  if (std::isnan(number)) return "NaN"_padded;
  std::array<char, kMaxScoreSize> text{};
  return arena.store({text.data(), put_score(text.data(), number)});
}

PaddedView java_number(const Node& number, Arena& arena) {
  const std::optional<double> real =
      number.kind == Node::Kind::real ? parse_number<double>(number.text) : std::nullopt;
  return real ? java_number(*real, arena) : number.text;
}

}  // namespace rdbkit::rows
