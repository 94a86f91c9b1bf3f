#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "rdbkit/filter/key_scope.h"
#include "rdbkit/target/client.h"

namespace rdbkit::sync {

struct TargetKey {
  std::string name;
  /// Set by `read_key_content`. nullopt if the key does not exist, or if no scope has needed its type.
  std::optional<rdb::Type> type{};
  bool has_ttl = false;

  /// Whether it passes the filters on type and TTL.
  [[nodiscard]] bool has_covered_content(const filter::KeyScope& scope) const {
    return !scope.rules().judges_content() || (type && scope.covers_content(*type, has_ttl));
  }
};

using KeyPageHandler = std::function<void(std::uint64_t db, std::vector<TargetKey>& keys)>;

/// Scans the target for the keys whose databases and names `scope` covers, in pages. A key may come twice.
void scan_target(filter::KeyScope& scope, target::Client& client, const KeyPageHandler& handler);

/// Queries as much of each key's type and TTL as the filters of `scope` and `other_scopes` need.
void read_key_content(const filter::KeyScope& scope, std::span<const filter::KeyScope> other_scopes,
                      std::uint64_t db, std::span<TargetKey> keys, target::Client& client);

/// Runs `command_name KEY` for each key, and returns the replies in order.
std::vector<resp::Reply> query_keys(std::string_view command_name, std::uint64_t db,
                                    std::span<const TargetKey> keys, target::Client& client);

/// Whether any of `scopes` covers a key whose content has been read.
[[nodiscard]] bool is_covered_by_any(std::span<filter::KeyScope> scopes, std::uint64_t db,
                                     const TargetKey& key);

}  // namespace rdbkit::sync
