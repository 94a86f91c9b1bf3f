#include "rdbkit/base/lzf.h"

#include <gtest/gtest.h>
#include <lzf.h>

#include "support/support.h"

namespace rdbkit::test {
namespace {

// Literals, near and far copies, and runs that overlap their own output.
std::string compressible(Random& random, std::size_t size) {
  std::string text = random_bytes(random, 1);
  while (text.size() < size) {
    if (random() % 3 == 0) text += random_bytes(random, between(random, 1, 40));
    const std::size_t distance =
        between(random, 1, std::min<std::size_t>(text.size(), random() % 2 == 0 ? 40 : 9000));
    for (std::size_t left = between(random, 1, random() % 4 == 0 ? 600 : 12); left > 0; --left) {
      text += text[text.size() - distance];
    }
  }
  return text;
}

std::string pack(const std::string& text) {
  std::string packed(2 * text.size() + 16, '\0');
  packed.resize(lzf_compress(text.data(), static_cast<unsigned>(text.size()), packed.data(),
                             static_cast<unsigned>(packed.size())));
  return packed;
}

std::string expand_whole(std::string_view packed, std::size_t size) {
  Buffer out;
  return std::string(lzf::expand(Buffer(packed).view(), size, out));
}

std::string expand_in_parts(Random& random, std::string_view packed, std::size_t size) {
  std::string text;
  const ChunkHandler collect = [&](PaddedView chunk) { text += chunk; };
  lzf::Expander expander(size, collect);
  while (!packed.empty()) {
    const std::string_view part = packed.substr(0, between(random, 1, random() % 8 == 0 ? 100'000 : 50));
    expander.feed(part);
    packed.remove_prefix(part.size());
  }
  expander.finish();
  return text;
}

TEST(Lzf, ExpandsWhatLiblzfPacks) {
  Random random(1);
  for (int round = 0; round < 400; ++round) {
    const std::string text = compressible(random, between(random, 1, round % 20 == 0 ? 500'000 : 3000));
    const std::string packed = pack(text);
    ASSERT_EQ(expand_whole(packed, text.size()), text) << round;
    ASSERT_EQ(expand_in_parts(random, packed, text.size()), text) << round;
  }
}

TEST(Lzf, JudgesDamagedDataAsLiblzfDoes) {
  Random random(2);
  for (int round = 0; round < 4000; ++round) {
    std::string text = compressible(random, between(random, 20, 600));
    std::string packed = pack(text);
    packed[between(random, 0, packed.size() - 1)] = static_cast<char>(random());
    if (round % 5 == 0) packed.resize(between(random, 1, packed.size()));
    const bool sound = lzf_decompress(packed.data(), static_cast<unsigned>(packed.size()), text.data(),
                                      static_cast<unsigned>(text.size())) == text.size();
    EXPECT_EQ(failure_of([&] { EXPECT_EQ(expand_whole(packed, text.size()), text); }).empty(), sound)
        << round;
    EXPECT_EQ(failure_of([&] { EXPECT_EQ(expand_in_parts(random, packed, text.size()), text); }).empty(),
              sound)
        << round;
  }
}

}  // namespace
}  // namespace rdbkit::test
