#pragma once

#include "rdbkit/cli/command_line.h"

/// rft's subcommands, its Redis commands, and their options.
namespace rdbkit::cli::rft {

struct Subcommand {
  std::string_view name;
  Usage usage;
  bool takes_commands;
};

struct Verb {
  std::string_view name;
  Usage usage;
};

/// Before a subcommand.
[[nodiscard]] const Usage& general_usage();
[[nodiscard]] const std::vector<Subcommand>& subcommands();
[[nodiscard]] const std::vector<Verb>& verbs();

}  // namespace rdbkit::cli::rft
