#include "lua_globals.h"

#include <algorithm>
#include <cctype>
#include <string>

namespace rdbkit::rdb {
namespace {

bool is_identifier_character(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

// Returns the size of the long bracket (`[[...]]`, `[=[...]=]`) at the front of `code`, or 0 if there is
// none.
std::size_t get_long_bracket_size(std::string_view code) {
  const std::size_t second_bracket = code.find_first_not_of('=', 1);
  if (!code.starts_with('[') || second_bracket == std::string_view::npos || code[second_bracket] != '[')
    return 0;
  const std::string closing = "]" + std::string(second_bracket - 1, '=') + "]";
  const std::size_t end = code.find(closing, second_bracket);
  return end == std::string_view::npos ? code.size() : end + closing.size();
}

std::size_t get_token_size(std::string_view code) {
  if (code.starts_with("--")) {
    const std::size_t size = get_long_bracket_size(code.substr(2));
    return size > 0 ? 2 + size : code.find('\n');
  }
  if (const std::size_t size = get_long_bracket_size(code); size > 0) return size;
  if (code.starts_with("==") || code.starts_with("..")) return 2;
  std::size_t size = 1;
  if (code.front() == '"' || code.front() == '\'') {
    while (size < code.size() && code[size] != code.front()) size += code[size] == '\\' ? 2U : 1U;
    return size + 1;
  }
  while (is_identifier_character(code.front()) && size < code.size() && is_identifier_character(code[size]))
    ++size;
  return size;
}

// Removes and returns the next token, without whitespace and comments; empty at the end of `code`.
std::string_view take_token(std::string_view& code) {
  while (!code.empty()) {
    const std::string_view token = code.substr(0, get_token_size(code));
    code.remove_prefix(token.size());
    if (!token.starts_with("--") && std::isspace(static_cast<unsigned char>(token.front())) == 0)
      return token;
  }
  return {};
}

}  // namespace

bool reads_lua_global(std::string_view code, std::string_view name) {
  // Both are true while the tokens are a list of the names that a statement or a function declares.
  bool is_in_declaration = false;
  bool is_in_signature = false;
  std::string_view previous;
  for (std::string_view token = take_token(code); !token.empty();) {
    const std::string_view next = take_token(code);
    if (token == name && previous != "." && previous != ":") {
      if (is_in_declaration || is_in_signature) return false;
      if (next != "=") return true;
    }
    is_in_signature = token == "function" || (is_in_signature && token != ")");
    is_in_declaration =
        token == "local" || token == "for" || (is_in_declaration && (token == "," || next == ","));
    previous = token;
    token = next;
  }
  return false;
}

}  // namespace rdbkit::rdb
