#include "rdbkit/base/slot.h"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <vector>

#include "rdbkit/base/text.h"

namespace rdbkit {
namespace {

// CRC-16/XMODEM. Row `n` is for a byte that `n` more follow, so that eight can be looked up side by side.
constexpr auto kTables = [] {
  std::array<std::array<std::uint16_t, 256>, 8> tables{};
  for (unsigned byte = 0; byte < 256; ++byte) {
    unsigned crc = byte << 8;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc << 1) ^ ((crc & 0x8000) != 0 ? 0x1021 : 0);
      table[byte] = static_cast<std::uint16_t>(crc);
    }
  }
  return tables;
}();

}  // namespace

std::uint16_t slot_of(std::string_view key) {
  if (const std::size_t open = key.find('{'); open != std::string_view::npos) {
    const std::size_t close = key.find('}', open);
    if (close != std::string_view::npos && close > open + 1) key = key.substr(open + 1, close - open - 1);
  }
  std::uint16_t crc = 0;
  for (; key.size() >= kTables.size(); key.remove_prefix(kTables.size())) {
    const std::uint64_t bytes = load_le<std::uint64_t>(key.data()) ^ std::byteswap(crc);
    crc = 0;
    for (std::size_t index = 0; index < kTables.size(); ++index)
      crc ^= kTables[kTables.size() - 1 - index][bytes >> 8 * index & 0xff];
  }
  for (const char byte : key)
    crc = static_cast<std::uint16_t>(crc << 8) ^ kTables[0][(crc >> 8) ^ static_cast<std::uint8_t>(byte)];
  return crc % kSlotCount;
}

std::string tag_for_slot(std::uint16_t slot) {
  static const auto kNumbers = [] {
    std::vector<std::uint32_t> numbers(kSlotCount);
    for (std::uint32_t number = 1, missing = kSlotCount; missing > 0; ++number) {
      std::uint32_t& entry = numbers[slot_of(std::to_string(number))];
      if (entry != 0) continue;
      entry = number;
      --missing;
    }
    return numbers;
  }();
  return fmt::format("{{{}}}", kNumbers.at(slot));
}

bool add_slot_range(std::string_view text, SlotSet& slots) {
  const std::size_t dash = text.find('-');
  const auto first = parse_number<unsigned>(text.substr(0, dash));
  const auto last = parse_number<unsigned>(text.substr(dash + 1));
  if (!first || !last || *first > *last || *last >= kSlotCount) return false;
  for (unsigned slot = *first; slot <= *last; ++slot) slots.set(slot);
  return true;
}

unsigned first_slot(const SlotSet& slots) {
  unsigned slot = 0;
  while (slot < kSlotCount && !slots[slot]) ++slot;
  return slot;
}

std::vector<std::pair<unsigned, unsigned>> list_slot_ranges(const SlotSet& slots) {
  std::vector<std::pair<unsigned, unsigned>> ranges;
  for (unsigned slot = 0; slot < kSlotCount; ++slot) {
    if (!slots[slot]) continue;
    if (slot == 0 || !slots[slot - 1]) ranges.emplace_back(slot, slot);
    ranges.back().second = slot;
  }
  return ranges;
}

std::string describe_slots(const SlotSet& slots) {
  constexpr std::size_t kMaxSize = 300;
  std::string text;
  for (const auto& [first, last] : list_slot_ranges(slots)) {
    if (text.size() > kMaxSize) return fmt::format("slots {} and more, {} in all", text, slots.count());
    text += fmt::format("{}{}", text.empty() ? "" : ", ", first);
    if (last > first) text += fmt::format("-{}", last);
  }
  return (slots.count() == 1 ? "slot " : "slots ") + text;
}

}  // namespace rdbkit
