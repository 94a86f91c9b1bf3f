#pragma once

#include "rdbkit/target/client.h"

namespace rdbkit::target {

/// Polls INFO until `count` replicas of `master` have acknowledged its current offset, or `timeout` passes.
/// Returns how many have. Unlike WAIT, it covers the writes of all connections. A `timeout` of 0 never
/// passes.
[[nodiscard]] std::uint64_t wait_for_replica_offsets(Client& client, std::size_t master, std::uint64_t count,
                                                     std::chrono::milliseconds timeout);

}  // namespace rdbkit::target
