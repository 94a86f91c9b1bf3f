#pragma once

#include "rdbkit/flow/tally.h"
#include "rdbkit/target/client.h"

namespace rdbkit::target {

/// Room for a relative TTL's delay and for the clocks' difference, where a key may have expired.
inline constexpr std::int64_t kDeadlineToleranceMs = 5000;

/// Throws a loss Error unless `count` is 0.
void refuse_evictions(const std::string& server, std::uint64_t count);

/// Returns how many keys the masters have evicted since the job connected. Throws Replaced if one has failed
/// over or restarted, and with `fails_on_eviction` a loss Error if one has evicted keys.
[[nodiscard]] std::uint64_t count_evictions(Client& client, bool fails_on_eviction);

/// Checks that what the masters have confirmed is still there: throws Replaced if one has failed over or
/// restarted, and a loss Error if one has evicted keys. Where losses are allowed, returns how many.
[[nodiscard]] inline std::uint64_t confirm_writes(Client& client) {
  return count_evictions(client, !client.servers().settings().allow_loss);
}

}  // namespace rdbkit::target
