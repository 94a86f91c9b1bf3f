#include "rdbkit/target/backoff.h"

#include <algorithm>

namespace rdbkit::target {

bool Backoff::pause(const Stop& stop) {
  using namespace std::chrono_literals;
  const auto now = std::chrono::steady_clock::now();
  if (delay_ == 0ms) started_at_ = now;
  if (timeout_ > 0ms && now - started_at_ > timeout_) return false;
  delay_ = std::clamp(2 * delay_, 1ms, 250ms);
  stop.sleep(delay_);
  return true;
}

}  // namespace rdbkit::target
