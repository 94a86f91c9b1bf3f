#include "properties.h"

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/base/utf8.h"

namespace rdbkit::cli {
namespace {

bool ends_with_open_escape(std::string_view text) {
  return (text.size() - (text.find_last_not_of('\\') + 1)) % 2 == 1;
}

// Without blanks at either end, except one that is escaped.
std::string_view stripped(std::string_view whole) {
  const std::string_view line = trim(whole);
  return ends_with_open_escape(line) && line.end() != whole.end()
             ? std::string_view(line.begin(), line.end() + 1)
             : line;
}

}  // namespace

std::string unescape_property(std::string_view text, std::string_view origin) {
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\' || at + 1 == text.size()) {
      result += text[at];
    } else if (text[++at] == 'u') {
      const std::optional<unsigned> code = parse_hex(text.substr(at + 1), 4);
      if (!code) fail(ErrorKind::config, "{}: \\u needs four hexadecimal digits", origin);
      result += utf8::encode(*code);
      at += 4;
    } else {
      const std::size_t control = std::string_view("tnrf").find(text[at]);
      result += control == std::string_view::npos ? text[at] : "\t\n\r\f"[control];
    }
  }
  return result;
}

std::vector<Property> parse_properties(std::string_view text, std::string_view name) {
  if (text.contains('\0')) {
    fail(ErrorKind::config, "{} holds zero bytes: it must be text in UTF-8, not UTF-16", name);
  }
  const std::vector<std::string_view> lines = lines_of(text);
  std::vector<Property> properties;
  for (std::size_t number = 1; number <= lines.size(); ++number) {
    std::string line(stripped(lines[number - 1]));
    if (line.empty() || line.front() == '#' || line.front() == '!') continue;
    const std::size_t first_line = number;
    for (; ends_with_open_escape(line); ++number) {
      line.pop_back();
      if (number < lines.size()) line += stripped(lines[number]);
    }
    const std::size_t key_size = std::min(line.size(), line.find_first_of("=: \t\f"));
    std::size_t value_at = std::min(line.size(), line.find_first_not_of(" \t\f", key_size));
    if (value_at < line.size() && (line[value_at] == '=' || line[value_at] == ':')) {
      value_at = std::min(line.size(), line.find_first_not_of(" \t\f", value_at + 1));
    }
    properties.push_back({line.substr(0, key_size),
                          unescape_property(line.substr(value_at), fmt::format("{}:{}", name, first_line)),
                          first_line});
  }
  return properties;
}

}  // namespace rdbkit::cli
