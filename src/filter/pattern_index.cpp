#include "pattern_index.h"

#include <bit>
#include <cctype>
#include <map>
#include <numeric>

namespace rdbkit::filter {
namespace {

constexpr auto kNowhere = std::string_view::npos;

// The size of the escape, class, count or single byte at the front of `rest`; 0 if that takes a real parser.
std::size_t token_size(std::string_view rest) {
  if (rest.starts_with("(?") && !rest.starts_with("(?:")) return 0;
  if (rest.starts_with("(*")) return 0;
  if (rest.starts_with('\\')) {
    const bool is_simple = rest.size() > 1 && (std::ispunct(byte_at(&rest[1])) != 0 ||
                                               std::string_view("dDwWsSbB").find(rest[1]) != kNowhere);
    return is_simple ? 2 : 0;
  }
  if (rest.starts_with('[')) {
    const std::size_t end = rest.find_first_of("[]\\", 1);
    return end != kNowhere && rest[end] == ']' && end > (rest.starts_with("[^") ? 2 : 1) ? end + 1 : 0;
  }
  if (rest.starts_with('{')) {
    const std::size_t end = rest.find_first_not_of("0123456789, ", 1);
    return end != kNowhere && rest[end] == '}' ? end + 1 : 1;
  }
  return 1;
}

// Runs of the pattern's own text that every match holds. In doubt, there are none.
std::vector<std::string_view> required_texts(std::string_view pattern) {
  std::vector<std::string_view> texts;
  std::size_t begin = 0;
  int depth = 0;
  for (std::size_t at = 0; at < pattern.size();) {
    const char letter = pattern[at];
    if (byte_at(&letter) < 0x80 && std::string_view("\\^$.[]|()?*+{}").find(letter) == kNowhere) {
      ++at;
      continue;
    }
    const std::size_t size = token_size(pattern.substr(at));
    if (size == 0 || (letter == '|' && depth == 0)) return {};

    const bool repeats_last = std::string_view("?*+{").find(letter) != kNowhere;
    if (depth == 0 && at > begin) texts.push_back(pattern.substr(begin, at - begin - (repeats_last ? 1 : 0)));
    if (letter == '(') ++depth;
    if (letter == ')') --depth;
    begin = at += size;
  }
  texts.push_back(pattern.substr(begin));
  return texts;
}

}  // namespace

PatternIndex::PatternIndex(const std::vector<std::string>& patterns)
    : shift_(32 - std::clamp(static_cast<unsigned>(std::bit_width(patterns.size())) + 5, 12U, 20U)),
      starts_((std::size_t{1} << (32 - shift_)) + 1) {
  std::vector<std::vector<std::uint32_t>> choices(patterns.size());
  std::map<std::uint32_t, std::size_t> uses;
  for (std::size_t number = 0; number < patterns.size(); ++number) {
    for (const std::string_view text : required_texts(patterns[number])) {
      for (std::size_t at = 0; at + kGramBytes <= text.size(); ++at)
        ++uses[choices[number].emplace_back(bucket_of(&text[at]))];
    }
  }

  std::multimap<std::uint32_t, std::uint32_t> chosen;
  for (std::uint32_t number = 0; number < patterns.size(); ++number) {
    if (choices[number].empty()) {
      unfiled_.push_back(number);
    } else {
      chosen.emplace(
          std::ranges::min(choices[number], {}, [&](std::uint32_t bucket) { return uses[bucket]; }), number);
    }
  }
  for (const auto& [bucket, number] : chosen) {
    filed_.push_back(number);
    ++starts_[bucket + 1];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

}  // namespace rdbkit::filter
