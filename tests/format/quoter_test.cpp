#include "rdbkit/format/quoter.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "support/support.h"

namespace rdbkit::test {
namespace {

using format::Escape;
using format::Quoter;

constexpr std::string_view kPrefix = "data:;base64,";

std::string quoted(const Quoter& quoter, std::string_view text) {
  Buffer out;
  quoter.write(out, Buffer(text).view());
  return std::string(out.view());
}

std::string from_base64(std::string_view text) {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::size_t bits = 0;
  unsigned count = 0;
  for (const char letter : text.substr(0, text.find('='))) {
    bits = bits << 6 | kAlphabet.find(letter);
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

std::string from_redis_escape(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\') {
      bytes += text[at];
    } else if (text[++at] == 'x') {
      bytes += static_cast<char>(parse_hex(text.substr(at + 1), 2).value_or(0));
      at += 2;
    } else {
      bytes += "\n\r\t\b\a"[std::string_view("nrtba").find(text[at])];
    }
  }
  return bytes;
}

std::string awkward_text(Random& random, std::size_t size) {
  const std::vector<std::string> parts = {"a", "plain words ", "\"", "\\", "/", "\n", "\x01", "\x7f",
                                          "é", "键",           "😀", "'",  ","};
  std::string text(random() % 20 == 0 ? kPrefix : "");
  while (text.size() < size) text += parts[random() % (random() % 2 == 0 ? 2 : parts.size())];
  if (random() % 4 == 0) text.insert(between(random, 0, text.size()), random_bytes(random, 1));
  return text;
}

TEST(Quoter, JsonIsValidAndGivesBackEveryByte) {
  Random random(12);
  for (const Escape escape : {Escape::json, Escape::raw, Escape::redis}) {
    const Quoter quoter = Quoter::for_json(escape);
    for (int round = 0; round < 3000; ++round) {
      const std::string text = awkward_text(random, between(random, 0, round % 200 == 0 ? 200'000 : 70));
      const auto parsed = nlohmann::json::parse(quoted(quoter, text)).get<std::string>();
      if (escape == Escape::redis) {
        ASSERT_EQ(from_redis_escape(parsed), text);
      } else {
        ASSERT_EQ(parsed.starts_with(kPrefix) ? from_base64(parsed.substr(kPrefix.size())) : parsed, text);
      }
    }
  }
}

TEST(Quoter, SpellsEachEscape) {
  const std::string_view text = "a b,\"/é'\x1f😀";
  EXPECT_EQ(quoted(Quoter::for_csv(Escape::raw, ',', '"'), text), "\"a b,\"\"/é'\x1f😀\"");
  EXPECT_EQ(quoted(Quoter::for_csv(Escape::raw, ',', '\''), text), "'a b,\"/é''\x1f😀'");
  EXPECT_EQ(quoted(Quoter::for_csv(Escape::json, ',', '"'), text), R"("a b,\"\/é'\u001F\uD83D\uDE00")");
  EXPECT_EQ(quoted(Quoter::for_csv(Escape::json, ',', '\''), text), R"('a b,\"\/é''\u001F\uD83D\uDE00')");
  EXPECT_EQ(quoted(Quoter::for_csv(Escape::redis, ',', '"'), "a b,\"é"), R"("a\x20b\x2c\x22\xc3\xa9")");
  EXPECT_EQ(quoted(Quoter::for_csv(Escape::redis, '|', '"'), "a,|"), R"("a,\x7c")");
  EXPECT_EQ(quoted(Quoter::for_json(Escape::raw), text), R"("a b,\"/é'\u001F😀")");
  EXPECT_EQ(quoted(Quoter::for_json(Escape::json), "\xff\xfe"), "\"data:;base64,//4=\"");
}

TEST(Quoter, KeepsLongTextAsTextWhereverACharacterIsCut) {
  for (std::size_t lead = 0; lead < 4; ++lead) {
    std::string text(lead, 'a');
    while (text.size() < 300'000) text += "😀";
    EXPECT_TRUE(quoted(Quoter::for_json(Escape::raw), text) == fmt::format("\"{}\"", text));
  }
}

}  // namespace
}  // namespace rdbkit::test
