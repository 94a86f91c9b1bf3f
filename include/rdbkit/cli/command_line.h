#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rdbkit::cli {

/// One option. The parser and both forms of help are made from these.
struct Option {
  enum class Takes : std::uint8_t {
    nothing,
    value,
    list,            ///< values up to the next option; may be repeated
    optional_value,  ///< only after `=`
  };

  std::string_view name;  ///< the long form, without its dashes
  char letter;            ///< the short form, or 0
  Takes takes;
  std::string_view value_name;
  std::string_view help;
  /// Whether the short help shows it too.
  bool is_common = false;
  /// Other long forms, between spaces. Only rft has any.
  std::string_view aliases{};
};

struct OptionGroup {
  std::string_view title;
  std::span<const Option> options;
};

struct Usage {
  std::string_view tool;
  std::string_view summary;
  std::string_view synopsis;
  std::vector<OptionGroup> groups;
  /// Lists and examples that close the help.
  std::string epilogue;
  /// How many words belong to no option.
  std::size_t operand_count = 0;
  /// Whether all that follows `--` is for another program. Those words are the operands.
  bool takes_trailing_words = false;
  std::string_view exit_statuses = "0 all was done, 1 the job failed, 2 the command line is wrong";
  int failure_status = 1;
  /// For completions: the values of an option, between spaces, where its help does not list them.
  std::map<std::string_view, std::string> choices{};
};

/// A command line, split into options but not yet checked.
class Arguments {
 public:
  /// Never throws: what could be read stays available beside the `problem`.
  Arguments(const Usage& usage, std::span<const char* const> words);

  /// For a tool that cuts up its command line by itself.
  using Values = std::map<std::string_view, std::vector<std::string>>;
  Arguments(Values values, std::vector<std::string> operands, std::optional<std::string> problem = {},
            std::optional<std::string> answer = {})
      : operands_(std::move(operands)),
        values_(std::move(values)),
        problem_(std::move(problem)),
        answer_(std::move(answer)) {}

  [[nodiscard]] const std::optional<std::string>& problem() const { return problem_; }
  /// The help or version text, if that was asked for.
  [[nodiscard]] const std::optional<std::string>& answer() const { return answer_; }

  [[nodiscard]] std::span<const std::string> operands() const { return operands_; }
  [[nodiscard]] bool has(std::string_view name) const { return !values(name).empty(); }
  [[nodiscard]] std::span<const std::string> values(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> value(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> list(std::string_view name) const {
    return {values(name).begin(), values(name).end()};
  }
  /// These throw a usage Error that names the option.
  [[nodiscard]] std::string required(std::string_view name) const;
  [[nodiscard]] std::optional<std::uint64_t> number(std::string_view name) const;
  /// The place of the value among `choices`, in any letter case; 0 without one.
  [[nodiscard]] std::size_t choice(std::string_view name,
                                   std::initializer_list<std::string_view> choices) const;
  /// Bytes, with an optional unit: `10kB`, `1.5G`, `512MiB`.
  [[nodiscard]] std::optional<std::uint64_t> size(std::string_view name) const;
  /// Seconds, or with a unit: `500ms`, `1.5s`, `2m`, `1h`.
  [[nodiscard]] std::optional<std::int64_t> milliseconds(std::string_view name) const;

 private:
  std::vector<std::string> operands_;
  Values values_;
  std::optional<std::string> problem_;
  std::optional<std::string> answer_;
};

/// Throws a usage Error: `--name: "value" is not <expected>`.
[[noreturn]] void fail_value(std::string_view name, std::string_view value, std::string_view expected);

[[nodiscard]] std::string_view version();

}  // namespace rdbkit::cli
