#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rdbkit/base/decimal.h"

namespace rdbkit {

/// Writes a size in decimal units, rounded half up: `999 B`, `1.3kB`, `1000.0kB`, `2.0MB`. Returns the end.
/// `out` must have room for kMaxDecimalSize bytes.
char* put_byte_size(char* out, std::uint64_t bytes);
[[nodiscard]] std::string byte_size(std::uint64_t bytes);

/// The number that the whole of `text` spells, or nullopt.
template <typename Number>
[[nodiscard]] std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// The integer whose decimal text is exactly `text`: servers keep `007`, `+1` and `-0` as strings.
[[nodiscard]] inline std::optional<std::int64_t> parse_canonical_integer(std::string_view text) {
  if (text.starts_with("-0") || (text.size() > 1 && text.front() == '0')) return std::nullopt;
  return parse_number<std::int64_t>(text);
}

/// `text` with control bytes, and bytes that are not UTF-8, written as `\xhh`.
[[nodiscard]] std::string printable(std::string_view text);
/// A key between double quotes: printable and unambiguous.
[[nodiscard]] std::string escaped_key(std::string_view key);
/// The same, shortened for a message.
[[nodiscard]] std::string printable_key(std::string_view key);

/// The number that exactly `size` hexadecimal digits at the front of `text` spell, or nullopt.
[[nodiscard]] std::optional<unsigned> parse_hex(std::string_view text, std::size_t size);
/// Writes all but letters, digits, `-._~` and what is `kept` as `%HH`.
[[nodiscard]] std::string percent_encoded(std::string_view text, std::string_view kept = "");
/// Replaces each `%hh` by its byte. Any other `%` stays.
[[nodiscard]] std::string percent_decoded(std::string_view text);

/// `text` with a backslash before each of the `specials`.
[[nodiscard]] std::string backslashed(std::string_view text, std::string_view specials);

[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] std::string upper_case(std::string_view text);
[[nodiscard]] std::string_view trim(std::string_view text);

/// The parts between any of the `separators`, without empty ones.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, std::string_view separators);
/// The lines of a text file, whichever way they end, after any byte order mark.
[[nodiscard]] std::vector<std::string_view> lines_of(std::string_view text);

}  // namespace rdbkit
