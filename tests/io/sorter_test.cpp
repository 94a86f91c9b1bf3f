#include "rdbkit/io/sorter.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "support/support.h"

namespace rdbkit::test {
namespace {

using Entries = std::vector<std::pair<std::uint64_t, std::string>>;

TEST(Sorter, IsStableInMemoryOnDiskAndOverSeveralPasses) {
  const Stop stop;
  io::Spool spool(testing::TempDir(), io::Spool::kUnlimited, stop);
  for (const std::size_t memory_bytes : {10'000'000U, 100'000U, 500U}) {
    Random random(6);
    io::Sorter sorter(spool, memory_bytes);
    Entries expected;
    while (expected.size() < 20'000) {
      expected.emplace_back(random() % 300, random_bytes(random, between(random, 0, 50)));
      sorter.add(expected.back().first, expected.back().second);
    }
    std::ranges::stable_sort(expected, {}, &Entries::value_type::first);
    Entries sorted;
    sorter.drain([&](std::uint64_t rank, std::string_view bytes) {
      sorted.emplace_back(rank, bytes);
      return true;
    });
    EXPECT_TRUE(sorted == expected) << memory_bytes;
  }
}

}  // namespace
}  // namespace rdbkit::test
