#pragma once

#include <atomic>
#include <chrono>

namespace rdbkit {

/// A request that a job stop, which also wakes whoever waits. All members are thread-safe.
class Stop {
 public:
  enum class Event : unsigned char { readable, writable };
  /// As a timeout, it never passes.
  static constexpr std::chrono::milliseconds kForever{-1};

  /// A request of `parent`, which must outlive it, counts as one of its own.
  explicit Stop(const Stop* parent = nullptr);
  Stop(const Stop&) = delete;
  Stop& operator=(const Stop&) = delete;
  ~Stop();

  /// May be called from a signal handler.
  void request() noexcept;
  [[nodiscard]] bool is_requested() const;
  /// Throws an interrupted Error once a stop has been requested, as do the waits.
  void check() const;

  /// Waits until `descriptor` is ready or has ended; false if `timeout` passes first.
  [[nodiscard]] bool wait_for(int descriptor, Event event, std::chrono::milliseconds timeout) const;
  void sleep(std::chrono::milliseconds time) const;

 private:
  const Stop* parent_;
  std::atomic<bool> requested_ = false;
  int wake_descriptor_;
};

}  // namespace rdbkit
