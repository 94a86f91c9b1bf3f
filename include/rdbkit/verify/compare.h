#pragma once

#include <functional>
#include <optional>
#include <string>

#include "rdbkit/base/clock.h"
#include "rdbkit/base/enum_counts.h"
#include "rdbkit/flow/passes.h"
#include "rdbkit/io/key_list.h"

/// Compares two sources by meaning, both ways, in bounded memory.
namespace rdbkit::verify {

struct Side {
  flow::Passes keys;
  /// Set for a live server: the named keys as they are now. The list outlives the result.
  std::function<flow::Passes(const io::KeyList&)> read_again{};
};

struct Settings {
  std::int64_t ttl_tolerance_ms = 1000;
  /// Whether what only B has is no difference.
  bool is_subset = false;
  /// Ignores what servers do not replicate: consumers without pending entries, and delivery counts.
  bool ignores_idle_consumers = false;
  /// What B is known to have lost, at the time `lost_at_ms`. Its absence is no difference.
  rdb::LossCounts accepted_losses{};
  std::int64_t lost_at_ms = 0;
  std::function<bool(std::uint64_t db, std::string_view key)> ignores_key{};
  std::function<bool(const std::string& name)> ignores_library = [](const std::string& /*name*/) {
    return false;
  };
  std::function<void(const std::string&)> warn = [](const std::string& /*text*/) {};
  /// How far the slowest clock among the live sides is ahead of this host's. `compare` sets it.
  std::optional<std::int64_t> clock_lead_ms{};

  /// Returns the current time on that clock: a key that has expired by then has expired on both sides.
  [[nodiscard]] std::int64_t get_time_ms() const { return unix_time_ms() + clock_lead_ms.value_or(0); }
};

struct Difference {
  enum class Kind : std::uint8_t {
    only_in_a,
    only_in_b,
    duplicate,
    type,
    value,
    field_ttls,
    stream_groups,
    deadline,
    library
  };
  static constexpr std::size_t kKindCount = 9;

  Kind kind;
  std::uint64_t db = 0;
  /// Of the key or the library.
  std::string_view name;
  /// What differs, in words.
  std::string_view detail;
};

[[nodiscard]] std::string_view name_of(Difference::Kind kind);
/// One line for people, without its end.
[[nodiscard]] std::string describe(const Difference& difference);

struct Totals {
  /// The keys that passed the filters.
  std::uint64_t keys_in_a = 0;
  std::uint64_t keys_in_b = 0;
  EnumCounts<Difference::Kind, Difference::kKindCount> differences;
  /// The accounts of reading A.
  flow::Tally tally;
};

/// Calls `on_difference` once for each key or library that differs: first in the order of A, then of B.
/// Where a side is live, a difference counts only if it is still there when the key is read again.
[[nodiscard]] Totals compare(const Side& a, const Side& b, Settings settings, io::Spool& spool,
                             const Stop& stop, const std::function<void(const Difference&)>& on_difference);

}  // namespace rdbkit::verify
