#include "rdbkit/base/text.h"

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>

#include "rdbkit/base/buffer.h"
#include "rdbkit/base/score_text.h"
#include "rdbkit/base/utf8.h"
#include "support/support.h"

namespace rdbkit::test {
namespace {

template <typename Integer>
std::string decimal_text(Integer value) {
  std::array<char, kMaxDecimalSize> text{};
  return {text.data(), put_decimal(text.data(), value)};
}

std::string score_text(double score) {
  std::array<char, kMaxScoreSize> text{};
  return {text.data(), put_score(text.data(), score)};
}

TEST(Decimal, AgreesWithTheStandardLibrary) {
  Random random(3);
  std::vector<std::uint64_t> values = {UINT64_MAX, std::uint64_t{1} << 63};
  for (std::uint64_t power = 1; values.size() < 42; power *= 10)
    values.insert(values.end(), {power - 1, power});
  for (std::uint64_t low = 0; low < 10000; ++low) values.push_back(low * 10001);
  while (values.size() < 100'000) values.push_back(random() >> random() % 64);
  for (const std::uint64_t value : values) {
    ASSERT_EQ(decimal_text(value), std::to_string(value));
    ASSERT_EQ(decimal_text(static_cast<std::int64_t>(0 - value)),
              std::to_string(static_cast<std::int64_t>(0 - value)));
  }
}

TEST(Score, PrintsAsJavaDoes) {
  const std::vector<std::pair<double, std::string_view>> cases = {
      {0.0, "0.0"},         {-0.0, "-0.0"},           {-3, "-3.0"},
      {0.001, "0.001"},     {0.00099, "9.9E-4"},      {0.01, "0.01"},
      {0.25, "0.25"},       {1e6, "1000000.0"},       {9999999, "9999999.0"},
      {1e7, "1.0E7"},       {1234.5678, "1234.5678"}, {1700000000123, "1.700000000123E12"},
      {5e-324, "4.9E-324"}, {HUGE_VAL, "Infinity"},   {-HUGE_VAL, "-Infinity"}};
  for (const auto& [score, text] : cases) EXPECT_EQ(score_text(score), text);
}

TEST(Score, RoundTripsExactly) {
  Random random(4);
  for (int round = 0; round < 100'000; ++round) {
    const double score = round % 2 == 0
                             ? std::bit_cast<double>(random())
                             : static_cast<double>(random() % 100'000'000) / std::pow(10, random() % 12);
    if (std::isnan(score)) continue;
    ASSERT_EQ(std::strtod(score_text(score).c_str(), nullptr), score);
  }
}

TEST(ByteSize, RoundsHalfUpInDecimal) {
  const std::vector<std::pair<std::uint64_t, std::string_view>> cases = {
      {0, "0 B"},           {999, "999 B"},       {1000, "1.0kB"},       {1249, "1.2kB"},
      {1250, "1.3kB"},      {1950, "2.0kB"},      {999'950, "1000.0kB"}, {1'000'000, "1.0MB"},
      {1'049'999, "1.0MB"}, {1'050'000, "1.1MB"}, {UINT64_MAX, "18.4EB"}};
  for (const auto& [bytes, text] : cases) EXPECT_EQ(byte_size(bytes), text);
}

TEST(Utf8, DecodesEveryCharacterButSurrogates) {
  for (char32_t code = 0; code <= 0x110000; ++code) {
    const std::string text = utf8::encode(code);
    const bool valid = code < 0xd800 || (code >= 0xe000 && code <= 0x10ffff);
    ASSERT_EQ(utf8::decode(text).size, valid ? text.size() : 0);
    ASSERT_EQ(utf8::decode(text).code, valid ? code : 0);
  }
}

TEST(Utf8, FindsTheFirstInvalidByte) {
  for (const std::string bad : {"\x80", "\xc0\x80", "\xe0\x9f\xbf", "\xf0\x8f\xbf\xbf", "\xe2\x82", "\xff"}) {
    for (std::size_t before = 0; before < 40; ++before) {
      EXPECT_EQ(utf8::valid_prefix(Buffer("é" + std::string(before, 'a') + bad).view()), before + 2);
    }
  }
}

TEST(Printable, KeepsAKeyOnOneLine) {
  EXPECT_EQ(printable_key("é\n\x1b[0m\"\\\xff"), R"(é\x0a\x1b[0m\"\\\xff)");
  EXPECT_EQ(printable_key(std::string(300, 'k')), std::string(200, 'k') + "...");
}

}  // namespace
}  // namespace rdbkit::test
