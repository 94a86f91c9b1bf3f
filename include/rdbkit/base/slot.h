#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace rdbkit {

inline constexpr unsigned kSlotCount = 16384;

using SlotSet = std::bitset<kSlotCount>;

/// Adds `7` or `0-5460` to `slots`. Returns false if `text` is neither.
[[nodiscard]] bool add_slot_range(std::string_view text, SlotSet& slots);
/// kSlotCount if there is none.
[[nodiscard]] unsigned first_slot(const SlotSet& slots);
/// The first and the last slot of each run.
[[nodiscard]] std::vector<std::pair<unsigned, unsigned>> list_slot_ranges(const SlotSet& slots);
/// For messages: `slot 7`, or `slots 0-5460, 9000`. A long list is shortened.
[[nodiscard]] std::string describe_slots(const SlotSet& slots);

/// The cluster slot of `key`. Only the text between the first `{` and the next `}` counts, if there is any.
[[nodiscard]] std::uint16_t slot_of(std::string_view key);

/// A hash tag, such as `{3560}`, that puts a key in `slot`.
[[nodiscard]] std::string tag_for_slot(std::uint16_t slot);

}  // namespace rdbkit
