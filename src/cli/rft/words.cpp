#include "words.h"

#include <fmt/core.h>

#include <filesystem>

#include "../help.h"
#include "../manual.h"
#include "rdbkit/base/text.h"
#include "rdbkit/rows/reader.h"

namespace rdbkit::cli::rft {
namespace {

using Takes = Option::Takes;

const Option* find_option(const Usage& usage, std::string_view word) {
  for (const OptionGroup& group : usage.groups) {
    for (const Option& option : group.options) {
      const bool is_long =
          word.starts_with("--") && (word.substr(2) == option.name ||
                                     std::ranges::count(split(option.aliases, " "), word.substr(2)) > 0);
      if (is_long || (word.size() == 2 && word[0] == '-' && word[1] == option.letter)) return &option;
    }
  }
  return nullptr;
}

template <typename Named>
const Named* find_named(const std::vector<Named>& all, std::string_view name) {
  const auto found = std::ranges::find(all, name, &Named::name);
  return found == all.end() ? nullptr : &*found;
}

bool looks_like_option(std::string_view word) {
  return word.size() > 1 && word[0] == '-' && !parse_number<double>(word);
}

class Parser {
 public:
  explicit Parser(std::span<const char* const> words) : words_(words.begin() + 1, words.end()) {}

  CommandLine parse() {
    while (at_ < words_.size()) take(words_[at_++]);
    if (subcommand_ == nullptr)
      complain("name a subcommand: file-import, db-import, file-export, dump-import or embulk");
    if (job_.contains("warn")) job_["quiet"] = {"true"};
    if (job_.contains("info") || job_.contains("debug") || job_.contains("metrics"))
      job_["verbose"] = {"true"};
    CommandLine line = {subcommand_ != nullptr ? subcommand_->name : "",
                        {std::move(job_), std::move(operands_), problem_, answer_},
                        {}};
    for (auto& [verb, values] : commands_) line.commands.push_back({verb->name, {std::move(values), {}}});
    return line;
  }

 private:
  void complain(std::string problem) {
    if (!problem_) problem_ = std::move(problem);
  }

  [[nodiscard]] const Usage& job_usage() const {
    return subcommand_ != nullptr ? subcommand_->usage : general_usage();
  }
  [[nodiscard]] const Usage& usage() const {
    return commands_.empty() ? job_usage() : commands_.back().first->usage;
  }
  [[nodiscard]] const Verb* verb_named(std::string_view word) const {
    if (subcommand_ == nullptr || !subcommand_->takes_commands) return nullptr;
    return find_named(verbs(), word == "hmset" ? "hset" : word);
  }
  /// Whether the next word is neither an option nor the beginning of another part.
  [[nodiscard]] bool has_plain_next() const {
    if (at_ == words_.size()) return false;
    const std::string_view next = words_[at_];
    return !looks_like_option(next) && verb_named(next) == nullptr &&
           (subcommand_ != nullptr || find_named(subcommands(), next) == nullptr);
  }

  void take(std::string_view word) {
    if (has_ended_options_ || !looks_like_option(word)) return take_plain(word);
    has_ended_options_ = word == "--";
    if (word == "-h") word = meaning_of_h();
    if (word == "-h" || word == "--help") answer_ = help_text(usage(), word == "--help");
    if (word == "-V" || word == "--version") answer_ = fmt::format("rft (rdbkit) {}\n", version());
    if (word == "--generate" && at_ < words_.size()) return generate(words_[at_++]);
    if (!has_ended_options_ && !answer_) take_option(word);
  }

  void generate(std::string_view kind) {
    std::vector<UsagePart> parts;
    for (const Subcommand& subcommand : subcommands()) parts.push_back({subcommand.name, &subcommand.usage});
    for (const Verb& verb : verbs()) parts.push_back({verb.name, &verb.usage});
    answer_ = generated_text(kind, general_usage(), parts);
    if (!answer_) complain("--generate takes man, bash, zsh or fish");
  }

  // RIOT has used it for the host, for --header and for help.
  [[nodiscard]] std::string_view meaning_of_h() const {
    if (!commands_.empty()) return "-h";
    std::error_code unreadable;
    const std::string_view next = has_plain_next() ? words_[at_] : "-";
    const bool is_file = next == "-" || next.contains('/') || rows::file_type_of(next) ||
                         std::filesystem::is_regular_file(next, unreadable);
    if (!is_file) return "--host";
    return subcommand_ != nullptr && subcommand_->name == "file-import" && at_ < words_.size() ? "--header"
                                                                                               : "-h";
  }

  void take_plain(std::string_view word) {
    if (subcommand_ == nullptr) {
      subcommand_ = find_named(subcommands(), word);
      if (subcommand_ == nullptr)
        complain(word == "replicate"
                     ? "rft does not replicate: rmt copies keys once, and rst keeps them in sync"
                     : describe_unknown(usage(), word) +
                           ", and is none of file-import, db-import, file-export, dump-import and embulk");
    } else if (const Verb* verb = verb_named(word)) {
      commands_.emplace_back(verb, Arguments::Values());
      has_ended_options_ = false;
    } else if (commands_.empty()) {
      operands_.emplace_back(word);
    } else {
      complain(describe_unknown(usage(), word) + ", and is no command");
    }
  }

  [[nodiscard]] static bool is_of_a_command(std::string_view option) {
    return std::ranges::any_of(verbs(), [&](const Verb& verb) {
      return option.starts_with("--") && find_option(verb.usage, option) != nullptr;
    });
  }

  void take_option(std::string_view word) {
    const std::size_t end = word.starts_with("--") ? std::min(word.size(), word.find('=')) : 2;
    const std::string_view name = word.substr(0, end);
    const Option* option = find_option(usage(), name);
    Arguments::Values* into = commands_.empty() ? &job_ : &commands_.back().second;
    if (option == nullptr && (name.starts_with("--") || name == "-o" || name == "-q" || name == "-v")) {
      option = find_option(job_usage(), name);
      into = &job_;
    }
    if (option == nullptr && commands_.empty() && is_of_a_command(name))
      return complain(fmt::format("{} must follow a command, such as hset", name));
    if (option == nullptr) return complain(describe_unknown(usage(), name));
    std::vector<std::string>& values = (*into)[option->name];
    const std::optional<std::string_view> attached =
        end < word.size() ? std::optional(word.substr(end + (word[end] == '=' ? 1 : 0))) : std::nullopt;
    if (option->takes == Takes::nothing) {
      if (attached.value_or("true") != "true" && attached != "false")
        complain(fmt::format("--{} takes no value", option->name));
      return attached == "false" ? values.clear() : values.assign(1, "true");
    }
    if (option->takes == Takes::value && !values.empty() && option->name != "skip" && option->name != "pool")
      complain(fmt::format("--{} is given more than once", option->name));
    values.emplace_back(attached ? *attached : first_value(*option));
    while (option->takes == Takes::list && has_plain_next()) values.emplace_back(words_[at_++]);
  }

  // It may be a command's name, or begin with a dash.
  std::string_view first_value(const Option& option) {
    if (option.name == "pass" && !has_plain_next()) return "";
    if (at_ < words_.size() && find_option(usage(), words_[at_]) == nullptr) return words_[at_++];
    complain(fmt::format("--{} needs a value", option.name));
    return "";
  }

  std::vector<std::string_view> words_;
  std::size_t at_ = 0;
  bool has_ended_options_ = false;
  const Subcommand* subcommand_ = nullptr;
  Arguments::Values job_;
  std::vector<std::string> operands_;
  std::vector<std::pair<const Verb*, Arguments::Values>> commands_;
  std::optional<std::string> problem_;
  std::optional<std::string> answer_;
};

}  // namespace

CommandLine parse_words(std::span<const char* const> words) { return Parser(words).parse(); }

}  // namespace rdbkit::cli::rft
