#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace rdbkit::cli {

struct Property {
  std::string key;
  std::string value;
  std::size_t line = 0;
};

/// Parses Java's properties syntax: `key=value`, `key: value` or `key value`; comments after `#` or `!`;
/// `\t`, `\uXXXX` and continued lines. Unlike Java, it drops blanks at the end of a value.
/// Throws a config Error that begins with `name` and the line.
[[nodiscard]] std::vector<Property> parse_properties(std::string_view text, std::string_view name);

/// Resolves the escapes of one value. Throws a config Error that begins with `origin`.
[[nodiscard]] std::string unescape_property(std::string_view text, std::string_view origin);

}  // namespace rdbkit::cli
