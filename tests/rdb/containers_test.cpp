#include <gtest/gtest.h>

#include "rdbkit/rdb/intset.h"
#include "rdbkit/rdb/listpack.h"
#include "rdbkit/rdb/ziplist.h"
#include "rdbkit/rdb/zipmap.h"
#include "support/support.h"

namespace rdbkit::test {
namespace {

using Texts = std::vector<std::string>;
using rdb::BackLength;

std::string little_endian(std::uint64_t value, std::size_t size) {
  return {reinterpret_cast<const char*>(&value), size};
}

std::string big_endian(std::uint64_t value, std::size_t size) {
  const std::string bytes = little_endian(value, size);
  return {bytes.rbegin(), bytes.rend()};
}

bool fits(std::int64_t value, unsigned bits) {
  return sign_extend(static_cast<std::uint64_t>(value), bits) == value;
}

std::string listpack_body(const std::string& text) {
  if (const auto integer = parse_canonical_integer(text)) {
    const auto bits = static_cast<std::uint64_t>(*integer);
    if (bits < 128) return little_endian(bits, 1);
    if (fits(*integer, 13)) return big_endian(0xc000 | (bits & 0x1fff), 2);
    for (const unsigned size : {2U, 3U, 4U}) {
      if (fits(*integer, 8 * size)) return little_endian(0xef + size, 1) + little_endian(bits, size);
    }
    return "\xf4" + little_endian(bits, 8);
  }
  if (text.size() < 64) return little_endian(0x80 | text.size(), 1) + text;
  if (text.size() < 4096) return big_endian(0xe000 | text.size(), 2) + text;
  return "\xf0" + little_endian(text.size(), 4) + text;
}

std::string listpack_of(const Texts& texts, BackLength form = BackLength::padded) {
  std::string entries;
  for (const std::string& text : texts) {
    const std::string body = listpack_body(text);
    std::string back;
    for (std::size_t rest = body.size(); rest > 0; rest >>= 7)
      back.insert(0, little_endian(0x80 | (rest & 0x7f), 1));
    if (form == BackLength::padded && (body.size() == 16383 || body.size() == 2097151))
      back.insert(0, 1, '\0');
    back.front() &= 0x7f;
    entries += body + back;
  }
  return little_endian(entries.size() + 7, 4) + little_endian(std::min<std::size_t>(texts.size(), 65535), 2) +
         entries + "\xff";
}

std::string ziplist_body(const std::string& text) {
  if (const auto integer = parse_canonical_integer(text)) {
    const auto bits = static_cast<std::uint64_t>(*integer);
    if (bits <= 12) return little_endian(0xf1 + bits, 1);
    for (const auto& [size, encoding] :
         {std::pair(1U, "\xfe"), {2U, "\xc0"}, {3U, "\xf0"}, {4U, "\xd0"}, {8U, "\xe0"}}) {
      if (fits(*integer, 8 * size)) return encoding + little_endian(bits, size);
    }
  }
  if (text.size() < 64) return little_endian(text.size(), 1) + text;
  return (text.size() < 16384 ? big_endian(0x4000 | text.size(), 2) : "\x80" + big_endian(text.size(), 4)) +
         text;
}

std::string ziplist_of(const Texts& texts) {
  std::string entries;
  std::string last;
  for (const std::string& text : texts) {
    last = (last.size() < 254 ? little_endian(last.size(), 1) : "\xfe" + little_endian(last.size(), 4)) +
           ziplist_body(text);
    entries += last;
  }
  return little_endian(entries.size() + 11, 4) + little_endian(entries.size() + 10 - last.size(), 4) +
         little_endian(std::min<std::size_t>(texts.size(), 65535), 2) + entries + "\xff";
}

std::string zipmap_of(const Texts& texts) {
  std::string bytes = little_endian(std::min<std::size_t>(texts.size() / 2, 254), 1);
  for (std::size_t index = 0; index < texts.size(); ++index) {
    const std::string& text = texts[index];
    bytes += text.size() < 254 ? little_endian(text.size(), 1) : "\xfe" + little_endian(text.size(), 4);
    bytes += index % 2 == 0 ? text : "\x02" + text + "..";
  }
  return bytes + "\xff";
}

template <typename Cursor>
Texts entries_of(std::string_view bytes) {
  const Buffer padded(bytes);
  Cursor in(padded.view());
  Texts texts;
  rdb::Element::Digits digits{};
  while (!in.at_end()) texts.emplace_back(in.next().text(digits));
  in.finish();
  return texts;
}

Texts random_texts(Random& random, std::size_t count) {
  const std::vector<std::size_t> edges = {0,    63,   64,    125,   126,   253,  254,
                                          4095, 4096, 16377, 16378, 16379, 16384};
  Texts texts;
  while (texts.size() < count) {
    const std::size_t size = random() % 10 == 0 ? edges[random() % edges.size()] : between(random, 0, 30);
    texts.push_back(random() % 2 == 0 ? random_bytes(random, size)
                                      : std::to_string(static_cast<std::int64_t>(random()) >> random() % 64));
  }
  return texts;
}

TEST(Containers, GiveBackWhatWasPacked) {
  Random random(8);
  for (int round = 0; round < 300; ++round) {
    const Texts texts = random_texts(random, 2 * between(random, 0, 20));
    ASSERT_EQ(entries_of<rdb::ListpackCursor>(listpack_of(texts)), texts);
    ASSERT_EQ(entries_of<rdb::ListpackCursor>(listpack_of(texts, BackLength::minimal)), texts);
    ASSERT_EQ(entries_of<rdb::ZiplistCursor>(ziplist_of(texts)), texts);
    ASSERT_EQ(entries_of<rdb::ZipmapCursor>(zipmap_of(texts)), texts);
  }
}

TEST(Containers, WalkPastASaturatedCount) {
  const Texts texts(66'000, "7");
  EXPECT_EQ(entries_of<rdb::ListpackCursor>(listpack_of(texts)).size(), texts.size());
  EXPECT_EQ(entries_of<rdb::ZiplistCursor>(ziplist_of(texts)).size(), texts.size());
  EXPECT_EQ(entries_of<rdb::ZipmapCursor>(zipmap_of(texts)).size(), texts.size());
}

template <typename Cursor>
void expect_damage_is_contained(const std::function<std::string(const Texts&)>& pack) {
  Random random(9);
  for (int round = 0; round < 3000; ++round) {
    const Texts texts = random_texts(random, 4);
    std::string bytes = pack(texts);
    bytes[between(random, 0, std::min<std::size_t>(bytes.size() - 1, 100))] = static_cast<char>(random());
    // A changed character cannot be noticed, but a lost or extra entry must be.
    failure_of([&] { EXPECT_EQ(entries_of<Cursor>(bytes).size() / 2, texts.size() / 2) << round; });
  }
}

TEST(Containers, RefuseDamageThatChangesTheirEntries) {
  expect_damage_is_contained<rdb::ListpackCursor>([](const Texts& texts) { return listpack_of(texts); });
  expect_damage_is_contained<rdb::ZiplistCursor>(ziplist_of);
  expect_damage_is_contained<rdb::ZipmapCursor>(zipmap_of);
}

TEST(Listpack, IsRepackedBetweenTheTwoBackLengths) {
  const Texts texts = {"a", std::string(16378, 'x'), "5", std::string(2097146, 'y'), std::string(16379, 'z')};
  for (const auto& [from, to] :
       {std::pair(BackLength::padded, BackLength::minimal), {BackLength::minimal, BackLength::padded}}) {
    const Buffer before(listpack_of(texts, from));
    const std::string expected = listpack_of(texts, to);
    EXPECT_EQ(rdb::size_if_repacked(before.view(), from), std::nullopt);
    EXPECT_EQ(rdb::size_if_repacked(before.view(), to), expected.size());
    Buffer after;
    rdb::repack(before.view(), to, expected.size(), after);
    EXPECT_TRUE(after.view() == expected);
  }
}

TEST(Listpack, PredictsTheSizeOfAnEntry) {
  Random random(10);
  for (const std::string& text : random_texts(random, 3000)) {
    const Buffer bytes(text);
    const auto integer = parse_canonical_integer(text);
    const rdb::Element element = integer ? rdb::Element::of_integer(*integer) : rdb::Element(bytes.view());
    ASSERT_EQ(rdb::listpack_entry_size(element), listpack_of({text}).size() - 7) << text;
  }
}

TEST(Intset, ReadsEachWidthAndInsistsOnOrder) {
  for (const std::size_t width : {2U, 4U, 8U}) {
    const std::string header = little_endian(width, 4) + little_endian(2, 4);
    const std::string low = little_endian(static_cast<std::uint64_t>(-5), width);
    const std::string high = little_endian(300, width);
    EXPECT_EQ(entries_of<rdb::IntsetCursor>(fmt::format("{}{}{}", header, low, high)), (Texts{"-5", "300"}));
    EXPECT_EQ(failure_of([&] { entries_of<rdb::IntsetCursor>(fmt::format("{}{}{}", header, high, low)); }),
              "an intset is out of order: -5 follows 300");
    EXPECT_NE(failure_of([&] { entries_of<rdb::IntsetCursor>(header + low); }), "");
  }
}

}  // namespace
}  // namespace rdbkit::test
