#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rdbkit/base/error.h"
#include "rdbkit/flow/tally.h"

namespace rdbkit::cli {

struct Outcome {
  std::string_view tool;
  int exit_code = 0;
  double seconds = 0;
  flow::Tally tally;
  std::uint64_t bytes_written = 0;
  std::vector<std::pair<std::string_view, std::uint64_t>> comparison;
  std::vector<std::string> warnings;
  std::optional<Error> failure;
};

/// The JSON object of `--report`.
[[nodiscard]] std::string report_text(const Outcome& outcome);

}  // namespace rdbkit::cli
