#pragma once

#include <optional>
#include <string>

#include "rdbkit/cli/command_line.h"

/// Man pages and shell completions, from the same options as the parser and the help.
namespace rdbkit::cli {

/// A word of the command line after which other options hold.
struct UsagePart {
  std::string_view word;
  const Usage* usage;
};

/// `kind` is man, bash, zsh or fish; nullopt for any other.
[[nodiscard]] std::optional<std::string> generated_text(std::string_view kind, const Usage& usage,
                                                        std::span<const UsagePart> parts = {});

[[nodiscard]] std::string man_page(const Usage& usage, std::span<const UsagePart> parts);

}  // namespace rdbkit::cli
