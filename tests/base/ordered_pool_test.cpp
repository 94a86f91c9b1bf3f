#include "rdbkit/base/ordered_pool.h"

#include <gtest/gtest.h>

#include <numeric>
#include <thread>

#include "support/support.h"

namespace rdbkit::test {
namespace {

// Every third task takes its turn early; the others leave their number to the ordered step.
struct Numbers final : OrderedPool::Steps {
  Numbers(OrderedPool& running, int first_failure) : pool(running), failing(first_failure) {}

  bool produce(std::size_t slot) override {
    tasks[slot] = next++;
    return tasks[slot] < 500;
  }
  void work(std::size_t slot) override {
    const int task = tasks[slot];
    std::this_thread::sleep_for(std::chrono::microseconds(task * 37 % 200));
    if (task >= failing) fail(ErrorKind::corrupt, "task {}", task);
    if (task % 3 != 0) return;
    pool.wait_for_turn(slot);
    joined.push_back(task);
  }
  void join(std::size_t slot) override {
    if (tasks[slot] % 3 != 0) joined.push_back(tasks[slot]);
  }
  void abort() noexcept override { aborted = true; }

  OrderedPool& pool;
  int failing;
  std::vector<int> tasks = std::vector<int>(pool.slot_count());
  std::vector<int> joined;
  int next = 0;
  bool aborted = false;
};

TEST(OrderedPool, JoinsInOrderUpToTheEarliestFailure) {
  for (const std::size_t threads : {1U, 2U, 8U}) {
    for (const int failing : {0, 250, 500}) {
      OrderedPool pool(threads);
      Numbers numbers(pool, failing);
      EXPECT_EQ(failure_of([&] { pool.run(numbers); }),
                failing == 500 ? "" : fmt::format("task {}", failing));
      std::vector<int> expected(static_cast<std::size_t>(failing));
      std::ranges::iota(expected, 0);
      EXPECT_EQ(numbers.joined, expected);
      EXPECT_EQ(numbers.aborted, failing < 500);
    }
  }
}

}  // namespace
}  // namespace rdbkit::test
