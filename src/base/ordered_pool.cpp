#include "rdbkit/base/ordered_pool.h"

#include <sched.h>

#include <algorithm>
#include <thread>

#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"

namespace rdbkit {
namespace {

// Lets a thread go on while its last result waits for an earlier one.
constexpr std::size_t kSpareSlots = 4;

// Waking another thread takes about this long, so shorter work is quicker done by the producer alone.
constexpr auto kWorthWaking = std::chrono::microseconds(20);

template <typename Step>
std::exception_ptr run_unlocked(std::unique_lock<std::mutex>& lock, const Step& step) {
  std::exception_ptr error;
  lock.unlock();
  try {
    step();
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  return error;
}

}  // namespace

OrderedPool::OrderedPool(std::size_t threads)
    : threads_(std::clamp<std::size_t>(threads, 1, limits::kMaxWorkers)), slots_(threads_ + kSpareSlots) {
  for (std::size_t slot = slots_.size(); slot-- > 0;) free_.push_back(slot);
}

void OrderedPool::run(Steps& steps) {
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < threads_) helpers.emplace_back([&] { serve(steps); });
    serve(steps);
  }
  if (failure_) std::rethrow_exception(failure_);
}

void OrderedPool::serve(Steps& steps) {
  Lock lock(mutex_);
  while (true) {
    can_produce_.wait(lock, [&] { return exhausted_ || (!producing_ && !free_.empty()); });
    if (exhausted_) break;
    run_task(steps, lock);
    join_finished(steps, lock);
  }
  can_produce_.notify_all();
}

void OrderedPool::run_task(Steps& steps, Lock& lock) {
  const std::size_t slot = free_.back();
  free_.pop_back();
  producing_ = true;
  bool produced = false;
  std::exception_ptr error = run_unlocked(lock, [&] { produced = steps.produce(slot); });
  producing_ = false;
  exhausted_ = exhausted_ || !produced;
  if (!produced && !error) return;

  slots_[slot] = {};
  in_flight_.push_back(slot);
  if (last_work_time_ >= kWorthWaking) can_produce_.notify_one();
  const auto started = std::chrono::steady_clock::now();
  if (produced) error = run_unlocked(lock, [&] { steps.work(slot); });
  last_work_time_ = std::chrono::steady_clock::now() - started;
  exhausted_ = exhausted_ || error != nullptr;
  slots_[slot] = {.done = true, .error = error};
}

void OrderedPool::join_finished(Steps& steps, Lock& lock) {
  if (joining_) return;
  joining_ = true;
  while (!failure_ && !in_flight_.empty() && slots_[in_flight_.front()].done) {
    const std::size_t slot = in_flight_.front();
    failure_ = slots_[slot].error ? slots_[slot].error : run_unlocked(lock, [&] { steps.join(slot); });
    if (failure_) {
      exhausted_ = true;
      steps.abort();
    }
    in_flight_.pop_front();
    free_.push_back(slot);
    // Where the ordered step is the limit, waking a thread for each free slot would slow it further.
    if (!in_flight_.empty() && free_.size() >= kSpareSlots) can_produce_.notify_one();
    turn_passed_.notify_all();
  }
  joining_ = false;
}

void OrderedPool::wait_for_turn(std::size_t slot) {
  Lock lock(mutex_);
  turn_passed_.wait(lock, [&] { return failure_ || in_flight_.front() == slot; });
  if (failure_) fail(ErrorKind::interrupted, "an earlier task has failed");
}

std::size_t usable_cores() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return std::thread::hardware_concurrency();
  return static_cast<std::size_t>(CPU_COUNT(&allowed));
}

}  // namespace rdbkit
