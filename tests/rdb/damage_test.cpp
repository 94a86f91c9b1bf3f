#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "rdbkit/format/format.h"
#include "support/support.h"

namespace rdbkit::test {
namespace {

using testing::ContainsRegex;

class Samples : public testing::TestWithParam<const char*> {
 protected:
  // Each round takes another format, and every few a pipe in place of a file.
  static std::string convert_in_round(const std::string& bytes, std::size_t round) {
    const auto source = round % 5 == 0 ? pipe_of(bytes, 100) : file_of(bytes);
    return convert(*source, format::formats()[round % format::formats().size()].name);
  }

  static std::string flipped(std::string bytes, std::size_t bit) {
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ 1 << bit % 8);
    return bytes;
  }

  const std::string dump = sample(fmt::format("{}.rdb", GetParam()));
};

TEST_P(Samples, ReadAlikeOneByteAtATime) {
  for (const format::Format& format : format::formats()) {
    const std::string expected = convert(*file_of(dump), format.name);
    EXPECT_FALSE(expected.empty());
    EXPECT_EQ(convert(*pipe_of(dump, 1), format.name, 3), expected) << format.name;
  }
}

TEST_P(Samples, FailWhenCutAtAnyOffset) {
  for (std::size_t size = 0; size < dump.size(); ++size) {
    ASSERT_THAT(failure_of([&] { convert_in_round(dump.substr(0, size), size); }),
                ContainsRegex(fmt::format("^dump: offset {}: .*(truncated|empty)", size)));
  }
}

TEST_P(Samples, FailWhenAnyBitIsChanged) {
  for (std::size_t bit = 0; bit < 8 * dump.size(); ++bit) {
    ASSERT_THAT(failure_of([&] { convert_in_round(flipped(dump, bit), bit); }),
                testing::StartsWith("dump: offset "))
        << "bit " << bit;
  }
}

TEST_P(Samples, WithoutAChecksumAreJudgedAlikeByEveryFormat) {
  const std::string unchecked = dump.substr(0, dump.size() - 8) + std::string(8, '\0');
  Random random(11);
  for (std::size_t round = 0; round < 2000; ++round) {
    const std::size_t bit = between(random, 0, 8 * (dump.size() - 8) - 1);
    const std::string damaged = flipped(unchecked, bit);
    std::string json;
    const std::string json_failure = failure_of([&] { json = convert(*file_of(damaged), "json"); });
    const std::string other_failure = failure_of([&] { convert_in_round(damaged, round); });
    ASSERT_EQ(other_failure.empty(), json_failure.empty())
        << "bit " << bit << ": " << other_failure << json_failure;
    ASSERT_TRUE(!json_failure.empty() || nlohmann::json::accept(json)) << "bit " << bit;
  }
}

INSTANTIATE_TEST_SUITE_P(Dumps, Samples, testing::Values("ziplists", "listpacks", "valkey", "rare"),
                         [](const auto& test) { return std::string(test.param); });

}  // namespace
}  // namespace rdbkit::test
