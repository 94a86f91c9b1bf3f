#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <mutex>

#include "rdbkit/base/stop.h"

namespace rdbkit {

/// Holds work to a number of units per second. Thread-safe.
class RateLimit {
 public:
  /// 0 is no limit.
  explicit RateLimit(std::uint64_t per_second) : per_second_(per_second) {}

  /// How much of `wanted` to do at once, for an even pace.
  [[nodiscard]] std::uint64_t step(std::uint64_t wanted) const {
    return per_second_ == 0 ? wanted : std::min(wanted, per_second_ / 20 + 1);
  }

  /// Accounts for work that was done, and sleeps if it was too fast.
  void spend(std::uint64_t units, const Stop& stop) {
    using namespace std::chrono;
    if (per_second_ == 0) return;
    const duration<double> cost(static_cast<double>(units) / static_cast<double>(per_second_));
    const auto now = steady_clock::now();
    std::unique_lock lock(mutex_);
    // An idle spell earns no more than a short burst.
    paid_until_ = std::max(paid_until_, now - 50ms) + duration_cast<steady_clock::duration>(cost);
    const auto wait = duration_cast<milliseconds>(paid_until_ - now);
    lock.unlock();
    if (wait > 0ms) stop.sleep(wait);
  }

 private:
  std::uint64_t per_second_;
  std::mutex mutex_;
  std::chrono::steady_clock::time_point paid_until_;
};

}  // namespace rdbkit
