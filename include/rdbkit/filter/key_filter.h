#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/base/slot.h"
#include "rdbkit/flow/selector.h"

namespace rdbkit::filter {

/// Which keys to keep, and what to call them. A key must pass every rule, and any one value of each.
/// An empty list is no rule. The rules see a key's old name and database.
struct Rules {
  enum class Deadline : std::uint8_t { none, now, dump };
  struct Rename {
    std::string from;
    std::string to;
  };

  std::vector<std::uint64_t> dbs;
  std::vector<rdb::Type> types;
  std::vector<std::string> patterns;
  std::vector<std::string> excluded_patterns;
  std::optional<SlotSet> slots;
  /// Those that rdbkit itself stores on a target: see `is_internal_key`.
  bool drops_internal_keys = false;
  bool drop_expiring = false;
  /// Drops the keys that are due at this time.
  Deadline drop_expired = Deadline::none;
  std::int64_t now_ms = 0;

  /// The longest prefix that fits is replaced.
  std::vector<Rename> prefixes;
  std::map<std::uint64_t, std::uint64_t> db_map;
  /// For the databases that `db_map` lacks.
  std::optional<std::uint64_t> other_dbs_to;

  [[nodiscard]] bool drops_keys() const { return !dbs.empty() || judges_names() || judges_content(); }
  [[nodiscard]] bool maps_dbs() const { return !db_map.empty() || other_dbs_to; }
  [[nodiscard]] bool renames() const { return !prefixes.empty() || maps_dbs(); }
  [[nodiscard]] bool judges_names() const { return !patterns.empty() || !excluded_patterns.empty() || slots; }
  [[nodiscard]] bool judges_content() const {
    return !types.empty() || drop_expiring || drop_expired != Deadline::none;
  }
};

/// nullptr if the rules neither drop nor change anything. Throws a usage Error for a bad pattern.
[[nodiscard]] std::unique_ptr<flow::Selector> make_selector(const Rules& rules);

}  // namespace rdbkit::filter
