#include "rdbkit/cli/command_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::cli {

std::span<const std::string> Arguments::values(std::string_view name) const {
  const auto match = values_.find(name);
  return match == values_.end() ? std::span<const std::string>() : match->second;
}

std::optional<std::string> Arguments::value(std::string_view name) const {
  return has(name) ? std::optional(values(name).back()) : std::nullopt;
}

std::string Arguments::required(std::string_view name) const {
  if (!has(name)) fail(ErrorKind::usage, "--{} is required", name);
  return values(name).back();
}

std::optional<std::uint64_t> Arguments::number(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const auto number = parse_number<std::uint64_t>(required(name));
  if (!number) fail_value(name, required(name), "a whole number");
  return number;
}

std::size_t Arguments::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  if (!has(name)) return 0;
  const auto* match = std::ranges::find(choices, lower_case(required(name)));
  if (match == choices.end())
    fail_value(name, required(name), fmt::format("one of {}", fmt::join(choices, ", ")));
  return static_cast<std::size_t>(match - choices.begin());
}

std::optional<std::uint64_t> Arguments::size(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const std::string text = lower_case(required(name));
  const std::size_t digits = std::min(text.size(), text.find_first_not_of("0123456789."));
  const std::optional<long double> number = parse_number<long double>(text.substr(0, digits));
  std::string_view unit = trim(std::string_view(text).substr(digits));
  if (unit.ends_with('b')) unit.remove_suffix(1);
  const bool binary = unit.size() == 2 && unit.back() == 'i';
  const std::size_t power = unit.empty() ? 0 : std::string_view("kmgt").find(unit.front()) + 1;
  if (!number || unit.size() > (binary ? 2 : 1) || (power == 0 && !unit.empty())) {
    fail_value(name, required(name), "a size such as 4096, 10kB or 2GiB");
  }
  const long double bytes = std::round(*number * std::pow(binary ? 1024.L : 1000.L, power));
  return static_cast<std::uint64_t>(std::min<long double>(bytes, INT64_MAX));
}

std::optional<std::int64_t> Arguments::milliseconds(std::string_view name) const {
  static const std::map<std::string_view, double> kUnits = {
      {"ms", 1}, {"", 1000}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}};
  if (!has(name)) return std::nullopt;
  const std::string text = lower_case(required(name));
  const std::size_t digits = std::min(text.size(), text.find_first_not_of("0123456789."));
  const std::optional<double> number = parse_number<double>(text.substr(0, digits));
  const auto unit = kUnits.find(trim(std::string_view(text).substr(digits)));
  if (!number || unit == kUnits.end()) fail_value(name, required(name), "a time such as 2, 500ms or 1.5s");
  return std::llround(std::min(*number * unit->second, 1e18));
}

void fail_value(std::string_view name, std::string_view value, std::string_view expected) {
  fail(ErrorKind::usage, "--{}: \"{}\" is not {}", name, value, expected);
}

std::string_view version() { return RDBKIT_VERSION; }

}  // namespace rdbkit::cli
