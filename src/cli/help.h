#pragma once

#include <array>
#include <string>
#include <string_view>

#include "rdbkit/cli/command_line.h"

namespace rdbkit::cli {

/// What every tool answers by itself, in place of a job.
inline constexpr auto kOwnOptions = std::to_array<Option>({
    {"help", 'h', Option::Takes::nothing, "", "-h shows the common options, and --help all", true},
    {"version", 'V', Option::Takes::nothing, "", "show the version", true},
    {"generate", 0, Option::Takes::value, "man|bash|zsh|fish",
     "write the man page, or the completions for a shell"},
});

/// Such as `  -s, --source SOURCE...`.
[[nodiscard]] std::string spelling_of(const Option& option);
[[nodiscard]] std::string description_of(const Option& option);

[[nodiscard]] std::string help_text(const Usage& usage, bool complete);

/// The complaint about a word that belongs to no option, with a suggestion if one is near.
[[nodiscard]] std::string describe_unknown(const Usage& usage, std::string_view word);

}  // namespace rdbkit::cli
