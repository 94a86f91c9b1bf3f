#include "rdbkit/rdb/primitives.h"

#include <gtest/gtest.h>

#include "support/support.h"

namespace rdbkit::test {
namespace {

using namespace std::string_view_literals;

TEST(Length, HasTheSameBytesBothWaysAroundEachWidthChange) {
  const std::vector<std::pair<std::uint64_t, std::string_view>> cases = {
      {0, "\x00"sv},
      {63, "?"},
      {64, "@@"},
      {16383, "\x7f\xff"},
      {16384, "\x80\x00\x00\x40\x00"sv},
      {0xffffffff, "\x80\xff\xff\xff\xff"},
      {0x100000000, "\x81\x00\x00\x00\x01\x00\x00\x00\x00"sv}};
  for (const auto& [length, stored] : cases) {
    Buffer bytes;
    rdb::write_length(bytes, length);
    EXPECT_EQ(bytes.view(), stored);
    Buffer window;
    io::RangeCursor in(io::ByteRange(bytes.view()), window);
    EXPECT_EQ(rdb::read_length(in), length);
    EXPECT_TRUE(in.at_end());
  }
}

TEST(String, IntegersAndScoresRoundTrip) {
  Random random(7);
  for (int round = 0; round < 20'000; ++round) {
    const std::int64_t number = static_cast<std::int64_t>(random()) >> random() % 64;
    const double score = round % 100 == 0 ? -HUGE_VAL : static_cast<double>(number) / 7;
    Buffer bytes;
    rdb::write_string(bytes, rdb::Element::of_integer(number));
    rdb::write_text_score(bytes, score);
    Buffer window;
    Buffer text;
    io::RangeCursor in(io::ByteRange(bytes.view()), window);
    ASSERT_EQ(rdb::copy_string(in, text), std::to_string(number));
    ASSERT_EQ(rdb::read_text_score(in), score);
    ASSERT_TRUE(in.at_end());
  }
}

TEST(String, AClaimedSizeIsCheckedBeforeItSizesAnything) {
  const auto failure = [](std::string_view stored) {
    const Buffer bytes(stored);
    Buffer window;
    Buffer text;
    io::RangeCursor in(io::ByteRange(bytes.view()), window);
    return failure_of([&] { rdb::copy_string(in, text); });
  };
  EXPECT_EQ(failure("\x80\x40\x00\x00\x00xyz"sv), "offset 5: value needs 1073741824 more bytes, 3 remain");
  EXPECT_EQ(failure("\xc3\x03\x80\x40\x00\x00\x00xyz"sv),
            "offset 7: 3 compressed bytes cannot expand to 1073741824");
  EXPECT_EQ(failure("\xc4"), "offset 1: byte 0xc4 begins no string");
}

}  // namespace
}  // namespace rdbkit::test
