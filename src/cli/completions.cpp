#include <fmt/format.h>

#include <map>

#include "help.h"
#include "manual.h"
#include "rdbkit/base/text.h"

namespace rdbkit::cli {
namespace {

using Takes = Option::Takes;

struct Entry {
  const Option* option;
  /// Between spaces; empty if the value is free.
  std::string choices;
};

// By name. An option that several parts have is completed as the first has it.
std::map<std::string_view, Entry> entries_of(const Usage& usage, std::span<const UsagePart> parts) {
  std::map<std::string_view, Entry> entries;
  const auto add = [&](std::span<const Option> options) {
    for (const Option& option : options) {
      const std::vector<std::string_view> words = split(option.value_name, "|");
      const bool has_choices = words.size() > 1 && lower_case(option.value_name) == option.value_name;
      entries.try_emplace(option.name,
                          Entry{&option, has_choices ? fmt::to_string(fmt::join(words, " ")) : ""});
    }
  };
  add(kOwnOptions);
  for (const OptionGroup& group : usage.groups) add(group.options);
  for (const UsagePart& part : parts) {
    for (const OptionGroup& group : part.usage->groups) add(group.options);
  }
  for (const auto& [name, choices] : usage.choices) entries.at(name).choices = choices;
  return entries;
}

std::string words_of(std::span<const UsagePart> parts) {
  std::string words;
  for (const UsagePart& part : parts) words += fmt::format("{}{}", words.empty() ? "" : " ", part.word);
  return words;
}

// Between single quotes, zsh has no escape for one.
std::string zsh_description(std::string_view text) {
  std::string result;
  for (const char letter : backslashed(text, "\\[]:"))
    result += letter == '\'' ? "'\\''" : std::string(1, letter);
  return result;
}

std::string bash(const Usage& usage, std::span<const UsagePart> parts) {
  std::string names;
  std::string cases;
  for (const auto& [name, entry] : entries_of(usage, parts)) {
    const Option& option = *entry.option;
    names += fmt::format(" --{}", name);
    if (entry.choices.empty() || option.takes == Takes::optional_value) continue;
    cases += fmt::format("    --{}{}) words='{}' ;;\n", name,
                         option.letter != 0 ? fmt::format("|-{}", option.letter) : "", entry.choices);
  }
  return fmt::format(
      "_{0}() {{\n  local words='{1}'\n  case $3 in\n{2}  esac\n  [[ $2 == -* ]] && words='{3}'\n"
      "  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n}}\ncomplete -o default -F _{0} {0}\n",
      usage.tool, words_of(parts), cases, trim(names));
}

std::string zsh(const Usage& usage, std::span<const UsagePart> parts) {
  std::string text = fmt::format("#compdef {}\n\n_arguments \\\n", usage.tool);
  for (const auto& [name, entry] : entries_of(usage, parts)) {
    const Option& option = *entry.option;
    std::string rest = fmt::format("[{}]", zsh_description(option.help));
    if (option.takes != Takes::nothing)
      rest += fmt::format("{}value:{}", option.takes == Takes::optional_value ? "::" : ":",
                          entry.choices.empty() ? "_files" : '(' + entry.choices + ')');
    text += fmt::format("  '*--{}{}{}' \\\n", name, option.takes == Takes::optional_value ? "=-" : "", rest);
    if (option.letter != 0 && parts.empty()) text += fmt::format("  '*-{}{}' \\\n", option.letter, rest);
  }
  return text + (parts.empty()
                     ? "  '*:file:_files'\n"
                     : fmt::format("  '*: :{{_alternative \"words:word:({})\" files:file:_files}}'\n",
                                   words_of(parts)));
}

std::string fish(const Usage& usage, std::span<const UsagePart> parts) {
  std::string text;
  for (const auto& [name, entry] : entries_of(usage, parts)) {
    const Option& option = *entry.option;
    text += fmt::format("complete -c {} -l {}", usage.tool, name);
    if (option.letter != 0 && parts.empty()) text += fmt::format(" -s {}", option.letter);
    if (option.takes == Takes::value || option.takes == Takes::list) text += " -r";
    if (!entry.choices.empty()) text += fmt::format(" -f -a '{}'", entry.choices);
    text += fmt::format(" -d '{}'\n", backslashed(option.help, "\\'"));
  }
  for (const auto& [word, part] : parts)
    text +=
        fmt::format("complete -c {} -a {} -d '{}'\n", usage.tool, word, backslashed(part->summary, "\\'"));
  return text;
}

}  // namespace

std::optional<std::string> generated_text(std::string_view kind, const Usage& usage,
                                          std::span<const UsagePart> parts) {
  if (kind == "man") return man_page(usage, parts);
  if (kind == "bash") return bash(usage, parts);
  if (kind == "zsh") return zsh(usage, parts);
  return kind == "fish" ? std::optional(fish(usage, parts)) : std::nullopt;
}

}  // namespace rdbkit::cli
