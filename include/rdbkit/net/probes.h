#pragma once

#include <optional>
#include <vector>

#include "rdbkit/base/clock.h"
#include "rdbkit/net/connection.h"

/// Queries that do not depend on INFO, which an ACL or a proxy may refuse.
namespace rdbkit::net {

struct DatabaseProbe {
  /// The databases that SELECT accepts, and always database 0.
  std::vector<std::uint64_t> dbs = {0};
  /// Whether an ACL rule denies at least one other database.
  bool is_restricted = false;
  /// Whether the server accepts any number, as some proxies do. `dbs` then holds only database 0.
  bool is_unbounded = false;
};

/// Finds the databases with SELECT. Leaves `server` in database 0.
[[nodiscard]] DatabaseProbe probe_databases(Connection& server);

/// Converts a reply to TIME into Unix milliseconds; nullopt for any other reply.
[[nodiscard]] std::optional<std::int64_t> parse_time_ms(const resp::Reply& reply);
/// Reads the server's clock with TIME, or else with INFO; nullopt if it refuses both.
[[nodiscard]] std::optional<ClockSample> sample_clock(Connection& server);

}  // namespace rdbkit::net
