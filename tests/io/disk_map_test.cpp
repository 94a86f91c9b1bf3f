#include "rdbkit/io/disk_map.h"

#include <gtest/gtest.h>

#include <map>

#include "support/support.h"

namespace rdbkit::test {
namespace {

TEST(DiskMap, MatchesAStandardMapOverSeveralPages) {
  const Stop stop;
  io::Spool spool(testing::TempDir(), io::Spool::kUnlimited, stop);
  io::DiskMap map(spool, 64 * 1024UZ);
  EXPECT_FALSE(map.contains("key"));
  EXPECT_FALSE(map.erase("key"));

  Random random(7);
  std::map<std::string, std::string> expected;
  while (expected.size() < 10'000) {
    const std::string key = random_bytes(random, between(random, 1, 3));
    const std::string value = random_bytes(random, between(random, 0, 40));
    if (random() % 4 == 0) {
      ASSERT_EQ(map.erase(key), expected.erase(key) == 1);
    } else {
      ASSERT_EQ(map.assign(key, value), expected.insert_or_assign(key, value).second);
      ASSERT_EQ(map.find(key), value);
    }
  }
  EXPECT_EQ(map.size(), expected.size());
  EXPECT_LT(map.read_page("").size(), expected.size());

  std::vector<io::DiskMap::Entry> visited;
  map.for_each([&](const std::string& key, const std::string& value) {
    visited.emplace_back(key, value);
    map.erase(key);
  });
  EXPECT_TRUE(visited == std::vector<io::DiskMap::Entry>(expected.begin(), expected.end()));
  EXPECT_TRUE(map.empty());

  map.assign("key");
  map.clear();
  EXPECT_TRUE(map.assign("key"));
  EXPECT_EQ(map.size(), 1);
}

}  // namespace
}  // namespace rdbkit::test
