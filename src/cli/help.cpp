#include "help.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "rdbkit/base/text.h"

namespace rdbkit::cli {
namespace {

constexpr std::size_t kHelpColumn = 32;
constexpr std::size_t kWidth = 100;

std::string line_for(const Option& option) {
  std::string line = spelling_of(option);
  const std::string description = description_of(option);
  std::string text;
  if (line.size() >= kHelpColumn) text = std::exchange(line, "") + '\n';
  for (std::string_view rest = description; !rest.empty(); line.clear()) {
    const std::size_t size =
        rest.size() <= kWidth - kHelpColumn ? rest.size() : rest.rfind(' ', kWidth - kHelpColumn);
    text += fmt::format("{:{}}{}\n", line, kHelpColumn, rest.substr(0, size));
    rest.remove_prefix(std::min(rest.size() - 1, size) + 1);
  }
  return text;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::ranges::iota(row, 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string spelling_of(const Option& option) {
  std::string line = option.letter != 0 ? fmt::format("  -{}, ", option.letter) : "      ";
  line += fmt::format("--{}", option.name);
  if (option.takes == Option::Takes::optional_value) return line + fmt::format("[={}]", option.value_name);
  if (option.takes == Option::Takes::nothing) return line;
  return line + fmt::format(" {}{}", option.value_name, option.takes == Option::Takes::list ? "..." : "");
}

std::string description_of(const Option& option) {
  std::string text(option.help);
  for (std::string_view joint = "; also"; const std::string_view alias : split(option.aliases, " "))
    text += fmt::format("{} --{}", std::exchange(joint, ","), alias);
  return text;
}

std::string help_text(const Usage& usage, bool complete) {
  std::string text = fmt::format("{}: {}\n\nUsage: {}\n", usage.tool, usage.summary, usage.synopsis);
  for (const OptionGroup& group : usage.groups) {
    std::string lines;
    for (const Option& option : group.options) {
      if (complete || option.is_common) lines += line_for(option);
    }
    if (!lines.empty()) text += fmt::format("\n{}:\n{}", group.title, lines);
  }
  text += '\n';
  for (const Option& option : kOwnOptions) {
    if (complete || option.is_common) text += line_for(option);
  }
  text += '\n' + usage.epilogue;
  if (complete) text += fmt::format("\nExit status: {}.\n", usage.exit_statuses);
  return text;
}

std::string describe_unknown(const Usage& usage, std::string_view word) {
  // What follows `=`, or stands alone, may be a password.
  if (!word.starts_with('-')) {
    return word.contains("://") ? "a URI belongs after an option"
                                : fmt::format("\"{}\" belongs to no option", word);
  }
  word = word.substr(0, word.find('='));
  const std::string_view name = word.substr(std::min(word.size(), word.find_first_not_of('-')));
  std::string suggestion;
  std::size_t least = 1 + name.size() / 3;
  for (const OptionGroup& group : usage.groups) {
    for (const Option& option : group.options) {
      const std::size_t distance =
          name.size() > 2 && option.name.starts_with(name) ? 0 : edit_distance(name, option.name);
      if (distance > least || name.size() < 2) continue;
      least = distance;
      suggestion = fmt::format("; did you mean --{}?", option.name);
    }
  }
  return fmt::format("unknown option {}{}", word, suggestion);
}

}  // namespace rdbkit::cli
