#pragma once

#include "progress.h"
#include "rdbkit/sync/sync.h"
#include "session.h"

namespace rdbkit::cli {

/// A sync's phase, rate and lag: on a terminal as one line that is drawn again, and with -v as a log.
class StatusLine {
 public:
  explicit StatusLine(Session& session) : session_(session) {}

  void update(const sync::Status& status);

 private:
  using Clock = std::chrono::steady_clock;

  Session& session_;
  Progress progress_;
  Clock::time_point measured_ = Clock::now();
  std::uint64_t commands_ = 0;
  std::uint64_t rate_ = 0;
};

}  // namespace rdbkit::cli
