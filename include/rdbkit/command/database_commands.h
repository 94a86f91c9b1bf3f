#pragma once

#include <array>
#include <optional>
#include <vector>

#include "rdbkit/command/command_chunker.h"
#include "rdbkit/filter/key_scope.h"

/// What FLUSHALL, FLUSHDB, SWAPDB and the slot flushes mean within a job's scope.
namespace rdbkit::command {

/// Whether another covered database becomes the same target database as `source_db`. `used_dbs` are the
/// source's databases that have had keys; without them, every database may have.
[[nodiscard]] bool is_merged_db(const filter::KeyScope& scope, std::uint64_t source_db,
                                const std::vector<std::uint64_t>* used_dbs = nullptr);

/// The source's two databases of a SWAPDB.
[[nodiscard]] std::array<std::uint64_t, 2> get_swapped_dbs(const resp::Command& command);

/// Why a flush or a SWAPDB cannot be expressed for the target's databases; empty if it can.
[[nodiscard]] std::string_view find_mapping_conflict(const SourceCommand& source,
                                                     const filter::KeyScope& scope,
                                                     const std::vector<std::uint64_t>* used_dbs = nullptr);

/// The command with its database arguments mapped. New arguments are stored in `arena`.
[[nodiscard]] resp::Command map_db_arguments(const SourceCommand& source, const filter::KeyScope& scope,
                                             Arena& arena);

}  // namespace rdbkit::command
