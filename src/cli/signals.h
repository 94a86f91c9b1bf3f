#pragma once

#include "rdbkit/base/stop.h"

namespace rdbkit::cli {

/// While it exists, SIGINT, SIGTERM and SIGHUP request `stop`, so that the job can clean up. A second
/// signal, or a job that stays blocked, ends the process at once. A closed pipe and a file size limit
/// become ordinary write errors.
class SignalGuard {
 public:
  explicit SignalGuard(Stop& stop);
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;
  ~SignalGuard();

  /// From now on, a job that is stopped has all the time that it needs, until a second signal.
  static void wait_for_clean_up();
  /// From now on, the first SIGINT only asks for an orderly finish, and writes the literal `notice` to
  /// stderr.
  static void finish_on_interrupt(const char* notice);
  [[nodiscard]] static bool wants_finish();
  /// The signal that was caught, or 0.
  [[nodiscard]] static int caught();
};

}  // namespace rdbkit::cli
