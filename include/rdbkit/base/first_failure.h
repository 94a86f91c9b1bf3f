#pragma once

#include <exception>
#include <functional>
#include <mutex>

#include "rdbkit/base/stop.h"

namespace rdbkit {

/// Lets any thread of a job end all of them with its own failure. Thread-safe.
class FirstFailure {
 public:
  /// `stop` must outlive it.
  explicit FirstFailure(Stop& stop) : stop_(stop) {}

  /// Keeps `failure` if it is the first, and requests the stop.
  void set(std::exception_ptr failure);
  /// Throws it, if there is one.
  void check() const;
  /// Runs `action`. If the stop interrupts it, throws what has caused that.
  void guard(const std::function<void()>& action) const;

 private:
  Stop& stop_;
  mutable std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace rdbkit
