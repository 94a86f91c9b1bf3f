#pragma once

#include <array>
#include <map>

#include "prefix_table.h"
#include "sizing.h"

namespace rdbkit::format {

/// Memory by each property of a key but its name.
struct Census {
  struct Band {
    /// It holds what is below this, and in no band before.
    std::int64_t end;
    std::string_view name;
  };
  static constexpr std::int64_t kHour = 3600;
  /// In seconds from when the dump was made.
  static constexpr auto kExpiryBands = std::to_array<Band>({{0, "already due"},
                                                            {60, "within a minute"},
                                                            {kHour, "within an hour"},
                                                            {24 * kHour, "within a day"},
                                                            {kHour * 24 * 7, "within a week"},
                                                            {kHour * 24 * 30, "within 30 days"},
                                                            {kHour * 24 * 365, "within a year"},
                                                            {INT64_MAX, "later"}});
  static constexpr auto kIdleBands = std::to_array<Band>({{60, "under a minute"},
                                                          {kHour, "under an hour"},
                                                          {24 * kHour, "under a day"},
                                                          {kHour * 24 * 7, "under a week"},
                                                          {kHour * 24 * 30, "under 30 days"},
                                                          {INT64_MAX, "longer"}});
  /// Of the logarithmic LFU counter, which starts at 5.
  static constexpr auto kFrequencyBands = std::to_array<Band>({{5, "0-4, cooled down"},
                                                               {7, "5-6, hardly used"},
                                                               {16, "7-15"},
                                                               {64, "16-63"},
                                                               {INT64_MAX, "64-255, hot"}});
  static constexpr std::size_t kSlotRanges = 64;

  void add(const SizedKey& key, std::int64_t now_ms);
  /// Leaves `other` empty.
  void take(Census& other);

  std::map<std::uint64_t, Totals> dbs;
  std::array<std::array<Totals, rdb::kEncodings.size()>, rdb::kTypeCount> encodings{};
  std::array<Totals, kExpiryBands.size()> expiry{};
  std::array<Totals, kIdleBands.size()> idle{};
  std::array<Totals, kFrequencyBands.size()> frequency{};
  std::array<Totals, kSlotRanges> slots{};
};

}  // namespace rdbkit::format
