#include "rdbkit/io/stream_log.h"

#include <gtest/gtest.h>

#include <random>

namespace rdbkit::io {
namespace {

TEST(StreamLog, GivesBackAllThatIsNotReleasedWithinItsCap) {
  constexpr std::uint64_t kFirst = 1000;
  const Stop stop;
  Spool spool(testing::TempDir(), 1'000'000, stop);
  StreamLog log(100'000, spool);
  log.start_at(kFirst);
  std::mt19937 random(1);
  std::string all;
  std::size_t released = 0;
  while (all.size() < 20'000'000) {
    const std::string chunk(random() % 30'000, static_cast<char>(random()));
    log.append(chunk);
    all += chunk;
    const std::size_t from = released + random() % (all.size() - released + 1);
    std::string read(5000, '\0');
    read.resize(log.read(kFirst + from, read.data(), read.size(), {}));
    ASSERT_EQ(read, all.substr(from, std::max<std::size_t>(read.size(), 1)));
    if (all.size() - released > 500'000) log.release(kFirst + (released = all.size() - random() % 100'000));
  }
  EXPECT_FALSE(log.holds(kFirst));
}

}  // namespace
}  // namespace rdbkit::io
