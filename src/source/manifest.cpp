#include "manifest.h"

#include <algorithm>
#include <map>
#include <utility>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::source {
namespace {

// A name with blanks or odd bytes is between double quotes, with the escapes of redis-cli.
std::string take_word(std::string_view& rest) {
  std::string word;
  std::size_t at = std::min(rest.size(), rest.find_first_of(" \t"));
  if (rest.starts_with('"')) {
    for (at = 1; at < rest.size() && rest[at] != '"'; ++at) {
      if (rest[at] != '\\' || at + 1 == rest.size()) {
        word += rest[at];
      } else if (const auto byte = rest[++at] == 'x' ? parse_hex(rest.substr(at + 1), 2) : std::nullopt) {
        word += static_cast<char>(*byte);
        at += 2;
      } else {
        const std::size_t control = std::string_view("nrtba").find(rest[at]);
        word += control == std::string_view::npos ? rest[at] : "\n\r\t\b\a"[control];
      }
    }
  } else {
    word = rest.substr(0, at);
  }
  rest = trim(rest.substr(std::min(rest.size(), at + 1)));
  return word;
}

}  // namespace

std::vector<AofPart> parse_manifest(std::string_view text, std::string_view name) {
  std::vector<AofPart> parts;
  std::size_t number = 0;
  std::uint64_t last_increment = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    std::map<std::string, std::string> pairs;
    for (std::string_view rest = trim(line); !rest.empty() && rest.front() != '#';) {
      const std::string label = lower_case(take_word(rest));
      pairs[label] = take_word(rest);
    }
    if (pairs.empty() || pairs["type"] == "h") continue;
    const std::string& file = pairs["file"];
    const bool is_base = pairs["type"] == "b";
    const auto sequence = parse_number<std::uint64_t>(pairs["seq"]);
    if (file.empty() || file.contains('/') || !sequence || (!is_base && pairs["type"] != "i")) {
      fail(ErrorKind::corrupt,
           "{}:{}: a manifest's line needs a plain file name, a seq, and the type b, i or h", name, number);
    }
    if (is_base ? !parts.empty() && parts.front().is_base
                : *sequence <= std::exchange(last_increment, *sequence)) {
      fail(ErrorKind::corrupt, "{}:{}: a second base, or an increment out of order", name, number);
    }
    parts.insert(is_base ? parts.begin() : parts.end(), {file, is_base});
  }
  if (parts.empty()) fail(ErrorKind::corrupt, "{}: the manifest lists no file", name);
  return parts;
}

}  // namespace rdbkit::source
