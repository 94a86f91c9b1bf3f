#include "times.h"

#include <algorithm>
#include <array>
#include <span>

#include "rdbkit/base/bytes.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::rows {
namespace {

struct Rule {
  std::string_view from;
  std::string_view to;
};

// The first that begins the text applies, to all of its run of letters.
constexpr auto kJavaRules = std::to_array<Rule>({{"yyy", "%E4Y"},
                                                 {"yy", "%y"},
                                                 {"y", "%Y"},
                                                 {"uuu", "%E4Y"},
                                                 {"MMM", "%b"},
                                                 {"M", "%m"},
                                                 {"d", "%d"},
                                                 {"H", "%H"},
                                                 {"h", "%I"},
                                                 {"m", "%M"},
                                                 {"s", "%S"},
                                                 {"S", "%E*f"},
                                                 {"a", "%p"},
                                                 {"E", "%a"},
                                                 {"Z", "%Ez"},
                                                 {"X", "%Ez"}});

// From Ruby to cctz, for writing. Reading takes any number of digits, and any form of an offset.
constexpr auto kRubyRules = std::to_array<Rule>({{"%N", "%E9f"},
                                                 {"%L", "%E3f"},
                                                 {"%3N", "%E3f"},
                                                 {"%6N", "%E6f"},
                                                 {"%9N", "%E9f"},
                                                 {"%:z", "%Ez"},
                                                 {"%z", "%z"},
                                                 {"%Y", "%E4Y"},
                                                 {"%F", "%E4Y-%m-%d"},
                                                 {"%T", "%H:%M:%S"},
                                                 {"%%", "%%"}});

const Rule* rule_for(std::span<const Rule> rules, std::string_view text) {
  const auto rule =
      std::ranges::find_if(rules, [&](const Rule& each) { return text.starts_with(each.from); });
  return rule == rules.end() ? nullptr : &*rule;
}

}  // namespace

TimeFormat TimeFormat::of_java(const std::string& pattern) {
  TimeFormat format;
  format.pattern_ = pattern;
  format.zone_ = cctz::local_time_zone();
  bool is_quoted = false;
  for (std::string_view rest = pattern; !rest.empty();) {
    const char letter = rest.front();
    std::size_t size = rest.starts_with("''") ? 2 : 1;
    if (letter == '\'' && size == 1) {
      is_quoted = !is_quoted;
    } else if (is_quoted || std::isalpha(byte_at(&letter)) == 0) {
      format.for_reading_.append(letter == '%' ? 2 : 1, letter);
    } else {
      const Rule* const rule = rule_for(kJavaRules, rest);
      if (rule == nullptr)
        fail(ErrorKind::usage, "the date format \"{}\" has the letter {}; known are y M d H h m s S a E Z X",
             pattern, letter);
      format.for_reading_ += rule->to;
      size = std::min(rest.size(), rest.find_first_not_of(letter));
    }
    rest.remove_prefix(size);
  }
  return format;
}

TimeFormat TimeFormat::of_ruby(const std::string& pattern, const std::string& zone) {
  TimeFormat format;
  format.pattern_ = pattern;
  if (Time shifted; cctz::parse("%Ez", zone, cctz::utc_time_zone(), &shifted)) {
    format.zone_ =
        cctz::fixed_time_zone(-std::chrono::duration_cast<std::chrono::seconds>(shifted.time_since_epoch()));
  } else if (!cctz::load_time_zone(zone, &format.zone_)) {
    fail(ErrorKind::usage, "unknown time zone \"{}\"", zone);
  }
  for (std::string_view rest = pattern; !rest.empty();) {
    const Rule* const found = rule_for(kRubyRules, rest);
    const Rule rule = found != nullptr ? *found : Rule{rest.substr(0, 1), rest.substr(0, 1)};
    format.for_writing_ += rule.to;
    const bool is_offset = found != nullptr && rule.to.ends_with('z');
    format.for_reading_ +=
        found != nullptr && rule.to.ends_with('f') ? "%E*f" : std::string(is_offset ? "%Ez" : rule.to);
    rest.remove_prefix(rule.from.size());
  }
  return format;
}

TimeFormat::Time TimeFormat::parse(std::string_view text) const {
  // Nanoseconds reach from 1678 to 2262.
  constexpr std::chrono::seconds kFurthest(9'200'000'000);
  std::string spelled(text);
  // cctz would pass over a zone's name, and take the time for a local one.
  std::string pattern = for_reading_;
  if (pattern.ends_with("%Z")) pattern.replace(pattern.size() - 2, 2, "%Ez");
  if (pattern.ends_with("%Ez") && (spelled.ends_with("UTC") || spelled.ends_with("GMT")))
    spelled.replace(spelled.size() - 3, 3, "Z");
  cctz::time_point<cctz::seconds> seconds;
  cctz::detail::femtoseconds fraction;
  if (!cctz::detail::parse(pattern, spelled, zone_, &seconds, &fraction) ||
      std::chrono::abs(seconds.time_since_epoch()) > kFurthest)
    fail(ErrorKind::corrupt, "\"{}\" is not a time of the form {} between 1679 and 2261", printable_key(text),
         pattern_);
  return seconds + std::chrono::duration_cast<std::chrono::nanoseconds>(fraction);
}

std::string TimeFormat::format(Time time) const { return cctz::format(for_writing_, time, zone_); }

}  // namespace rdbkit::rows
