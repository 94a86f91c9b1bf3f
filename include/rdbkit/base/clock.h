#pragma once

#include <chrono>
#include <cstdint>

namespace rdbkit {

[[nodiscard]] inline std::int64_t unix_time_ms() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

/// One reading of a server's clock.
struct ClockSample {
  std::int64_t server_time_ms = 0;
  /// How far the server's clock is ahead of this host's; negative if it is behind.
  std::int64_t lead_ms = 0;
};

}  // namespace rdbkit
