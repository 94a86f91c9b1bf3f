#pragma once

#include <optional>
#include <span>
#include <vector>

#include "state/checkpoint.h"
#include "state/job_record.h"

/// The decisions of a job: how it starts, what it may delete, and when it finishes. They do no I/O.
namespace rdbkit::sync {

/// What the target holds of a job.
struct StoredJob {
  std::vector<std::optional<Checkpoint>> checkpoints;
  std::optional<JobRecord> record;

  [[nodiscard]] bool has_checkpoint() const;
  /// Whether its snapshot is loaded.
  [[nodiscard]] bool is_streaming() const;
};

enum class StartAction : std::uint8_t {
  load_snapshot,
  /// First removes the keys of a snapshot that was partly loaded.
  retry_snapshot,
  /// Discards the checkpoints of a job that was streaming.
  replace_snapshot,
  /// At the position that the source's URI names.
  start_at_position,
  resume,
};

/// `source_slots` has an entry for each shard of the source now, which is empty unless that is a cluster.
/// Throws a config Error if the settings contradict the stored job, and a no_resume Error if it needs a new
/// snapshot, unless `replaces_snapshot`.
[[nodiscard]] StartAction choose_start_action(const StoredJob& stored, const Settings& settings,
                                              std::span<const SlotSet> source_slots, bool replaces_snapshot);

/// Throws as above if the job's filters, renames or grace have changed.
void check_rules(const StoredJob& stored, const Settings& settings);

/// Whether the user has asked to finish a job that cannot continue, without its source.
[[nodiscard]] bool may_finish_without_source(const StoredJob& stored, const Settings& settings);

struct DeletionCounts {
  /// The target's keys that the job covers.
  std::uint64_t covered = 0;
  /// Those that it is about to delete without having written them, and those among them that another job
  /// covers.
  std::uint64_t deleted = 0;
  std::uint64_t of_other_jobs = 0;
  /// Whether the source has no covered key, as after a restart without persistence, and that is unexpected.
  bool is_source_lost = false;
};

/// Throws an Error unless `max_delete`, or the default rule without it, allows those deletions.
void check_deletions(const DeletionCounts& counts, std::optional<std::uint64_t> max_delete);

/// Times are by our clock.
struct FinishFacts {
  /// When the user asked to finish.
  std::optional<std::int64_t> requested_at_ms;
  bool finishes_when_quiet = false;
  /// When the target was last known to hold all that the source had.
  std::int64_t synchronized_at_ms = 0;
  /// When the source last ran a covered write. Expiry and eviction are not writes.
  std::int64_t last_write_ms = 0;
  bool has_dirty_keys = false;
};

enum class FinishAction : std::uint8_t { keep_streaming, finish, reject_writes };

[[nodiscard]] FinishAction choose_finish_action(const FinishFacts& facts);

}  // namespace rdbkit::sync
