#pragma once

#include "usage.h"

namespace rdbkit::cli::rft {

/// rft's command line: the options of the job, and those of each Redis command. As in RIOT, a letter means
/// one thing before the first command and another after it, so CLI11 cannot parse it.
struct CommandLine {
  struct Command {
    std::string_view verb;
    Arguments arguments;
  };

  /// Empty if there is none.
  std::string_view subcommand;
  /// With any problem, and any help that was asked for.
  Arguments job;
  std::vector<Command> commands;
};

[[nodiscard]] CommandLine parse_words(std::span<const char* const> words);

}  // namespace rdbkit::cli::rft
