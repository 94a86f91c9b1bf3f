#include "rdbkit/base/stop.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

#include "rdbkit/base/error.h"

namespace rdbkit {

Stop::Stop(const Stop* parent) : parent_(parent), wake_descriptor_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (wake_descriptor_ < 0) fail_system("create", "an event descriptor");
}

Stop::~Stop() { ::close(wake_descriptor_); }

void Stop::request() noexcept {
  requested_ = true;
  ::eventfd_write(wake_descriptor_, 1);
}

bool Stop::is_requested() const {
  const Stop* stop = this;
  while (stop != nullptr && !stop->requested_) stop = stop->parent_;
  return stop != nullptr;
}

void Stop::check() const {
  if (is_requested()) fail(ErrorKind::interrupted, "interrupted");
}

bool Stop::wait_for(int descriptor, Event event, std::chrono::milliseconds timeout) const {
  std::vector<pollfd> watched = {
      {descriptor, static_cast<short>(event == Event::readable ? POLLIN : POLLOUT), 0}};
  for (const Stop* stop = this; stop != nullptr; stop = stop->parent_)
    watched.push_back({stop->wake_descriptor_, POLLIN, 0});
  while (::poll(watched.data(), watched.size(), static_cast<int>(timeout.count())) < 0) {
    if (errno != EINTR) fail_system("wait for", "input");
  }
  check();
  return watched.front().revents != 0;
}

void Stop::sleep(std::chrono::milliseconds time) const {
  static_cast<void>(wait_for(-1, Event::readable, time));
}

}  // namespace rdbkit
