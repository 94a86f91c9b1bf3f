#pragma once

#include "rdbkit/target/inventory.h"

namespace rdbkit::target {

/// Throws an Error unless the target has the databases, the permissions and the memory for `inventory`, as
/// far as it will say. It writes nothing.
void check_target(const Inventory& inventory, const Abilities& abilities, Client& client);

/// Warns if the clock of a source, which is `source_lead_ms` ahead of this host's, differs from the target's
/// by more than 5 seconds. Expiry times are absolute, so every TTL changes by that difference.
void report_clock_skew(const std::string& source_name, std::int64_t source_lead_ms, const Servers& servers);

/// The same as `check_target` for one database, which `key` is bound for if it is not empty.
void check_database(std::uint64_t db, std::string_view key, Client& client);

/// Throws an Error if the target refuses both INFO and EXISTS, unless the job allows losses or verifies its
/// result.
void check_loss_detection(Client& client);

/// The size of a database for which the server refuses DBSIZE.
inline constexpr std::uint64_t kUnknownKeyCount = UINT32_MAX;

/// The databases that hold keys on one server, with their sizes. Without INFO, it queries each database that
/// the user can select.
[[nodiscard]] std::map<std::uint64_t, std::uint64_t> keyspace_of(std::size_t server, Client& client);
[[nodiscard]] std::uint64_t key_count(Client& client);
[[nodiscard]] inline bool holds_keys(Client& client) { return key_count(client) > 0; }

}  // namespace rdbkit::target
