#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace rdbkit {

/// The value of an environment variable, unless it is missing or empty.
[[nodiscard]] inline std::optional<std::string> environment(const char* name) {
  const char* const value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): set only at start-up
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

}  // namespace rdbkit
