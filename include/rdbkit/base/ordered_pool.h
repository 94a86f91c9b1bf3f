#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <mutex>
#include <vector>

namespace rdbkit {

/// Runs a series of tasks through three steps: a serial one, a parallel one, and one in the tasks' order.
/// Every thread takes every step, so a task's bytes tend to stay in the cache of the core that read them.
/// A task lives in one of a fixed number of slots, which bounds the work in flight.
class OrderedPool {
 public:
  class Steps {
   public:
    virtual ~Steps() = default;
    /// Puts the next task in `slot`, or returns false if there is none. One call at a time.
    virtual bool produce(std::size_t slot) = 0;
    /// Runs beside all other steps.
    virtual void work(std::size_t slot) = 0;
    /// One call at a time, in the order of `produce`.
    virtual void join(std::size_t slot) = 0;
    /// Tells a `produce` that may be blocked that the run has failed.
    virtual void abort() noexcept = 0;
  };

  explicit OrderedPool(std::size_t threads);

  [[nodiscard]] std::size_t slot_count() const { return slots_.size(); }

  /// Returns when every task is joined. If steps throw, it rethrows for the earliest task, after joining
  /// all before it. Call it once.
  void run(Steps& steps);

  /// Blocks a `work` step until all earlier tasks are joined. From then on it may act as its `join` would.
  /// Throws an interrupted Error if an earlier task has failed.
  void wait_for_turn(std::size_t slot);

 private:
  struct Slot {
    bool done = false;
    std::exception_ptr error;
  };
  using Lock = std::unique_lock<std::mutex>;

  void serve(Steps& steps);
  void run_task(Steps& steps, Lock& lock);
  void join_finished(Steps& steps, Lock& lock);

  std::size_t threads_;
  std::vector<Slot> slots_;
  std::vector<std::size_t> free_;
  std::deque<std::size_t> in_flight_;
  std::mutex mutex_;
  std::condition_variable can_produce_;
  std::condition_variable turn_passed_;
  std::chrono::nanoseconds last_work_time_ = std::chrono::nanoseconds::max();
  bool producing_ = false;
  bool joining_ = false;
  bool exhausted_ = false;
  std::exception_ptr failure_;
};

/// The number of cores that this process may use.
[[nodiscard]] std::size_t usable_cores();

}  // namespace rdbkit
