#pragma once

#include <optional>
#include <span>

#include "summary.h"

namespace rdbkit::verify {

struct Finding {
  Difference::Kind kind;
  std::string detail;
};

/// What differs between the keys of one name that are suspects; nullopt if it is nothing that counts.
[[nodiscard]] std::optional<Finding> judge(std::span<const Summary> in_a, std::span<const Summary> in_b,
                                           const Settings& settings);

/// The same for all libraries, by name.
[[nodiscard]] std::map<std::string, std::string> judge(const Libraries& in_a, const Libraries& in_b,
                                                       const Settings& settings);

}  // namespace rdbkit::verify
