#include "rdbkit/base/first_failure.h"

#include "rdbkit/base/error.h"

namespace rdbkit {

void FirstFailure::set(std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::move(failure);
  stop_.request();
}

void FirstFailure::check() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void FirstFailure::guard(const std::function<void()>& action) const {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::interrupted) check();
    throw;
  }
}

}  // namespace rdbkit
