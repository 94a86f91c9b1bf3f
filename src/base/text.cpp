#include "rdbkit/base/text.h"

#include <fmt/core.h>

#include <array>

#include "rdbkit/base/utf8.h"

namespace rdbkit {
char* put_byte_size(char* out, std::uint64_t bytes) {
  if (bytes < 1000) return put(put_decimal(out, bytes), " B");
  // Rounding half up needs only the first digit that is dropped.
  const char* unit = "kMGTPE";
  for (; bytes >= 1'000'000; bytes /= 1000) ++unit;
  const std::uint64_t tenths = (bytes + 50) / 100;
  out = put_decimal(out, tenths / 10);
  return put(out,
             std::string_view(std::array{'.', static_cast<char>('0' + tenths % 10), *unit, 'B'}.data(), 4));
}

std::string byte_size(std::uint64_t bytes) {
  std::array<char, kMaxDecimalSize> text{};
  return {text.data(), put_byte_size(text.data(), bytes)};
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const utf8::Character next = utf8::decode(text);
    const bool is_shown = next.size > 0 && next.code >= 0x20 && (next.code < 0x7f || next.code >= 0xa0);
    result +=
        is_shown ? std::string(text.substr(0, next.size)) : fmt::format("\\x{:02x}", byte_at(text.data()));
    text.remove_prefix(is_shown ? next.size : 1);
  }
  return result;
}

std::string escaped_key(std::string_view key) { return printable(backslashed(key, "\"\\")); }

std::string printable_key(std::string_view key) {
  constexpr std::size_t kShownBytes = 200;
  return escaped_key(key.substr(0, kShownBytes)) + (key.size() > kShownBytes ? "..." : "");
}

std::optional<unsigned> parse_hex(std::string_view text, std::size_t size) {
  unsigned value = 0;
  if (text.size() < size ||
      std::from_chars(text.data(), text.data() + size, value, 16).ptr != text.data() + size) {
    return std::nullopt;
  }
  return value;
}

std::string percent_encoded(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char letter : text) {
    const bool stays = std::isalnum(byte_at(&letter)) != 0 || std::string_view("-._~").contains(letter) ||
                       kept.contains(letter);
    encoded += stays ? std::string(1, letter) : fmt::format("%{:02X}", byte_at(&letter));
  }
  return encoded;
}

std::string percent_decoded(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::optional<unsigned> byte = text.front() == '%' ? parse_hex(text.substr(1), 2) : std::nullopt;
    result += byte ? static_cast<char>(*byte) : text.front();
    text.remove_prefix(byte ? 3 : 1);
  }
  return result;
}

std::string backslashed(std::string_view text, std::string_view specials) {
  std::string result;
  for (const char letter : text) {
    if (specials.contains(letter)) result += '\\';
    result += letter;
  }
  return result;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

std::string upper_case(std::string_view text) {
  std::string upper(text);
  for (char& letter : upper) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return upper;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\f\r\n";
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t at = text.find_first_not_of(separators); at != std::string_view::npos;) {
    const std::size_t end = text.find_first_of(separators, at);
    parts.push_back(text.substr(at, end - at));
    at = text.find_first_not_of(separators, end);
  }
  return parts;
}

std::vector<std::string_view> lines_of(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    text.remove_prefix(lines.emplace_back(text.substr(0, text.find_first_of("\r\n"))).size());
    if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  }
  return lines;
}

}  // namespace rdbkit
