#include "rdbkit/filter/key_patterns.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "rdbkit/base/buffer.h"
#include "support/support.h"

namespace rdbkit::test {
namespace {

bool matches(const std::string& pattern, std::string_view key) {
  return filter::KeyPatterns({pattern}).match(Buffer(key).view());
}

TEST(KeyPatterns, MatchWholeKeysInJavasSyntax) {
  struct Case {
    std::string pattern;
    std::string_view hit;
    std::string_view miss;
  };
  const std::vector<Case> cases = {
      {"user", "user", "user:1"},
      {"a|ab", "ab", "abc"},
      {"user.*", "user\n\xff\xfe", "User"},
      {"caf.", "café", "cafés"},
      {"a.b",
       "a\xff"
       "b",
       "a\xff\xfe"
       "b"},
      {"cart[1]", "cart[1]", "cart[2]"},
      {"", "", "a"},
      {R"(caf\u00e9\uD83D\uDE00)", "café😀", "cafe😀"},
      {R"(\p{Digit}+\P{Alpha})", "12-", "12a"},
      {R"([\p{Upper}_]+)", "A_B", "A_b"},
      {R"(\p{IsLatin})", "é", "键"},
      {"[a-z&&[^aeiou]]+", "xyz", "x&"},
      {"[a-c[x-z]]{2}", "az", "a]"},
      {"[^a-c[x-z]]", "m", "y"},
      {"[]a]+", "]a", "b"},
      {R"(\Q[a&&\E.)", "[a&&b", "ab"},
      {"(?i)user:[[:digit:]]", "USER:1", "USER:d"},
  };
  for (const Case& one : cases) {
    EXPECT_TRUE(matches(one.pattern, one.hit)) << one.pattern;
    EXPECT_FALSE(matches(one.pattern, one.miss)) << one.pattern;
  }
}

TEST(KeyPatterns, MatchAmongManyAsEachDoesAlone) {
  const std::vector<std::string> pieces = {
      "abab", "ba:a",   "a",     "b",   ":",     "ab:ab",   "b?",         "a*",   ":+",
      "a{0}", "b{1,2}", ".",     ".*",  "|",     "(abab)?", "(?:a|bbbb)", "[ab]", "[^]a]",
      "[(]",  "\\(",    "\\x61", "\\w", "(?i)A", "{a}",     "\\Qa\\E",    "é?"};
  std::mt19937 random(1);
  const auto text_of = [&](std::size_t choices) {
    std::string text;
    for (std::size_t left = 1 + random() % 4; left > 0; --left) text += pieces[random() % choices];
    return text;
  };

  std::size_t hits = 0;
  for (int round = 0; round < 300; ++round) {
    std::vector<std::string> patterns(6);
    std::vector<filter::KeyPatterns> alone;
    alone.reserve(patterns.size());
    for (std::string& pattern : patterns) alone.emplace_back(std::vector{pattern = text_of(pieces.size())});
    filter::KeyPatterns together(patterns);
    for (int turn = 0; turn < 100; ++turn) {
      const Buffer key(turn == 0 ? patterns.front() : text_of(6));
      const bool expected =
          std::ranges::any_of(alone, [&](filter::KeyPatterns& one) { return one.match(key.view()); });
      ASSERT_EQ(together.match(key.view()), expected)
          << key.view() << " in " << testing::PrintToString(patterns);
      hits += expected ? 1 : 0;
    }
  }
  EXPECT_GT(hits, 1000U);
}

TEST(KeyPatterns, NameABadPattern) {
  for (const std::string pattern : {"(", "[a", "*:cart", "a\\"}) {
    EXPECT_THAT(failure_of([&] { matches(pattern, ""); }), testing::StartsWith("bad pattern \"" + pattern));
  }
}

TEST(KeyPatterns, FailRatherThanGuessWhenTheWorkLimitIsReached) {
  EXPECT_THAT(failure_of([] { matches("(a|aa)+[bc]", std::string(200, 'a')); }),
              testing::HasSubstr("too much work"));
}

}  // namespace
}  // namespace rdbkit::test
