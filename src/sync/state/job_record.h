#pragma once

#include <set>
#include <string>

#include "rdbkit/rdb/dialect.h"
#include "rdbkit/sync/settings.h"

namespace rdbkit::sync {

/// What a job does with the target's pre-existing keys. The numbers are stored.
enum class ConflictMode : std::uint8_t { fail, skip, replace, mirror };

[[nodiscard]] ConflictMode get_conflict_mode(const Settings& settings);

/// The part of a job's state that all shards share, and that seldom changes.
struct JobRecord {
  /// Random. Unlike the job's id, it differs between two jobs that have one name.
  std::string uid;
  ConflictMode mode = ConflictMode::fail;
  std::int64_t started_at_ms = 0;
  rdb::LossCounts snapshot_losses;
  /// The function libraries that the job has loaded, and those that it has left as the target had them.
  std::set<std::string> loaded_libraries;
  std::set<std::string> skipped_libraries;
  /// The registry of the jobs that write to this job's source, as last seen in the snapshot or the stream.
  std::string source_registry;
  /// False if the job has not written all of its keys itself, so that their origins are unknown.
  bool knows_origins = true;
  /// False if `loaded_libraries` may include pre-existing ones, as for a job that began under 1.0.0.
  bool knows_libraries = true;
  bool is_stopped_at_flush = false;

  /// For a job that starts now.
  [[nodiscard]] static JobRecord create(const Settings& settings);
  [[nodiscard]] std::string encode() const;
  [[nodiscard]] static JobRecord decode(std::string_view stored);
};

}  // namespace rdbkit::sync
