#pragma once

#include <chrono>
#include <cstdint>

#include "rdbkit/base/stop.h"
#include "rdbkit/net/uri.h"

namespace rdbkit::target {

/// The retry policy for a target: exponential backoff from 1 to 250 ms within a total timeout, and a limit on
/// consecutive lost connections.
class Backoff {
 public:
  /// A `timeout` of 0 never passes.
  explicit Backoff(std::chrono::milliseconds timeout) : timeout_(timeout) {}
  /// Takes the timeout and the attempt limit from `settings`.
  explicit Backoff(const net::LinkSettings& settings)
      : timeout_(settings.read_timeout), max_attempts_(settings.attempts) {}

  /// Sleeps, or returns false if the timeout has passed since the first call after `renew`.
  [[nodiscard]] bool pause(const Stop& stop);
  /// Restarts the delay and the timeout, after progress.
  void renew() { delay_ = {}; }

  /// Counts a lost connection. Returns false if that was the last attempt.
  [[nodiscard]] bool record_disconnect() { return ++disconnect_count_ != max_attempts_; }
  void reset_disconnect_count() { disconnect_count_ = 0; }
  [[nodiscard]] std::int64_t get_disconnect_count() const { return disconnect_count_; }

 private:
  std::chrono::milliseconds timeout_;
  std::int64_t max_attempts_ = 0;
  std::int64_t disconnect_count_ = 0;
  std::chrono::milliseconds delay_{};
  std::chrono::steady_clock::time_point started_at_;
};

}  // namespace rdbkit::target
