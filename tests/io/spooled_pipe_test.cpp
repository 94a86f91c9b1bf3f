#include "rdbkit/io/spooled_pipe.h"

#include <gtest/gtest.h>

#include <future>

#include "support/support.h"

namespace rdbkit::test {
namespace {

class SpooledPipe : public testing::Test {
 protected:
  Stop stop;
  io::Spool spool{testing::TempDir(), io::Spool::kUnlimited, stop};
};

TEST_F(SpooledPipe, KeepsTheOrderThroughMemoryAndDiskAndNeverMakesTheProducerWait) {
  Random random(13);
  const std::string sent = random_bytes(random, 30'000'000);
  std::promise<void> half_sent;
  const auto produce = [&](const io::SpooledPipe::Write& write, const Stop& /*stop*/) {
    Random sizes(14);
    const auto write_all = [&](std::string_view rest) {
      while (!rest.empty()) {
        const std::string_view part = rest.substr(0, between(sizes, 0, 90'000));
        write(part);
        rest.remove_prefix(part.size());
      }
    };
    write_all(std::string_view(sent).substr(0, sent.size() / 2));
    half_sent.set_value();
    write_all(std::string_view(sent).substr(sent.size() / 2));
  };
  io::SpooledPipe pipe(produce, 300'000, spool, stop);
  half_sent.get_future().wait();
  std::string received;
  std::string part(200'000, '\0');
  while (const std::size_t size = pipe.read(part.data(), between(random, 1, part.size())))
    received.append(part, 0, size);
  EXPECT_TRUE(received == sent);
}

TEST_F(SpooledPipe, PassesOnTheProducersFailureAndStopsItWhenDestroyed) {
  io::SpooledPipe failing([](const auto& /*write*/, const Stop& /*stop*/) { fail(ErrorKind::link, "gone"); },
                          100, spool, stop);
  char byte = 0;
  EXPECT_EQ(failure_of([&] { static_cast<void>(failing.read(&byte, 1)); }), "gone");

  std::string ending;
  {
    const io::SpooledPipe waiting(
        [&](const auto& /*write*/, const Stop& own) {
          ending = failure_of([&] { own.sleep(Stop::kForever); });
        },
        100, spool, stop);
  }
  EXPECT_EQ(ending, "interrupted");
}

}  // namespace
}  // namespace rdbkit::test
