// The only file that sees CLI11, which is slow to compile.

#include <CLI/CLI.hpp>

#include <algorithm>

#include "help.h"
#include "manual.h"
#include "rdbkit/base/error.h"
#include "rdbkit/cli/command_line.h"

namespace rdbkit::cli {
namespace {

CLI::Option* declare(CLI::App& app, const Option& option) {
  const std::string names =
      (option.letter != 0 ? fmt::format("-{},", option.letter) : "") + fmt::format("--{}", option.name);
  switch (option.takes) {
    case Option::Takes::nothing:
      return app.add_flag(names)->disable_flag_override();
    case Option::Takes::optional_value:
      return app.add_flag(names);
    case Option::Takes::value:
      return app.add_option(names)->expected(1);
    case Option::Takes::list:
      break;
  }
  // Any other way, a value in brackets, such as [a-z]{1,3}[0-9], is split at its commas.
  return app.add_option(names)->expected(1, 1 << 20)->allow_extra_args(false)->take_all();
}

// CLI11 would take the `-o` of `-k $EMPTY -o out` for a pattern.
std::optional<std::string> missing_value(const CLI::App& app, std::span<const char* const> words) {
  const auto option_named = [&](std::string_view word) {
    return word.size() > 1 && word.front() == '-' ? app.get_option_no_throw(std::string(word)) : nullptr;
  };
  for (std::size_t at = 1; at + 1 < words.size(); ++at) {
    const CLI::Option* const option = option_named(words[at]);
    if (option != nullptr && option->get_expected_min() > 0 && option_named(words[at + 1]) != nullptr)
      return fmt::format("{} needs a value before {}", option->get_name(), words[at + 1]);
  }
  return std::nullopt;
}

}  // namespace

Arguments::Arguments(const Usage& usage, std::span<const char* const> words) {
  if (const auto end = std::ranges::find(words, std::string_view("--"));
      usage.takes_trailing_words && end != words.end()) {
    operands_.assign(end + 1, words.end());
    words = {words.begin(), end};
  }
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  const CLI::Option* const short_help = app.add_flag("-h");
  const CLI::Option* const long_help = app.add_flag("--help");
  const CLI::Option* const show_version = app.add_flag("-V,--version");
  const CLI::Option* const generate = app.add_option("--generate");
  std::vector<std::pair<const Option*, const CLI::Option*>> declared;
  for (const OptionGroup& group : usage.groups) {
    for (const Option& option : group.options) declared.emplace_back(&option, declare(app, option));
  }

  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::ParseError& error) {
    problem_ = error.what();
  }
  for (bool has_ended = false; const std::string& word : app.remaining()) {
    if (operands_.size() < usage.operand_count && (word == "-" || !word.starts_with('-') || has_ended)) {
      operands_.push_back(word);
    } else if (word == "--") {
      has_ended = true;
    } else if (!problem_) {
      problem_ = describe_unknown(usage, word) +
                 (word.starts_with('-') ? "" : fmt::format("; usage: {}", usage.synopsis));
    }
  }
  if (auto lack = missing_value(app, words)) problem_ = std::move(lack);
  for (const auto& [option, parsed] : declared) {
    values_[option->name] = parsed->results();
    if (option->takes == Option::Takes::value && parsed->results().size() > 1) {
      problem_ = fmt::format("--{} is given more than once", option->name);
    }
  }
  if (words.size() == 1) problem_ = fmt::format("usage: {}", usage.synopsis);
  if (*short_help || *long_help) {
    answer_ = help_text(usage, static_cast<bool>(*long_help));
  } else if (*show_version) {
    answer_ = fmt::format("{} (rdbkit) {}\n", usage.tool, version());
  } else if (*generate) {
    answer_ = generated_text(generate->results().front(), usage);
    if (!answer_) problem_ = "--generate takes man, bash, zsh or fish";
  }
}

}  // namespace rdbkit::cli
