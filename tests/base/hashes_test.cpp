#include <gtest/gtest.h>

#include "rdbkit/base/crc64.h"
#include "rdbkit/base/slot.h"
#include "support/support.h"

namespace rdbkit::test {
namespace {

TEST(Crc64, GivesTheCheckValueHoweverTheBytesAreCut) {
  EXPECT_EQ(crc64(0, "123456789"), 0xe9c6d914c4b8d9ca);
  Random random(5);
  const std::string bytes = random_bytes(random, 1000);
  for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
    ASSERT_EQ(crc64(crc64(0, bytes.substr(0, cut)), bytes.substr(cut)), crc64(0, bytes));
  }
}

TEST(Slot, HashesOnlyTheFirstTagThatIsNotEmpty) {
  EXPECT_EQ(slot_of("123456789"), 0x31c3);
  EXPECT_EQ(slot_of("a{user}b{c}"), slot_of("user"));
  EXPECT_EQ(slot_of("a{{user}}"), slot_of("{user"));
  EXPECT_NE(slot_of("a{}{user}"), slot_of("user"));
}

TEST(Slot, HasATagForEachSlot) {
  for (std::uint16_t slot = 0; slot < kSlotCount; ++slot)
    ASSERT_EQ(slot_of(tag_for_slot(slot) + "{x}"), slot);
}

}  // namespace
}  // namespace rdbkit::test
