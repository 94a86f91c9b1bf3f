#include "lifecycle.h"

#include <algorithm>

#include "state/job_files.h"

namespace rdbkit::sync {
namespace {

void check_resumable(const StoredJob& stored, std::span<const SlotSet> source_slots) {
  SlotSet moved;
  for (std::size_t shard = 0; shard < stored.checkpoints.size(); ++shard) {
    if (const std::optional<Checkpoint>& checkpoint = stored.checkpoints[shard])
      moved |= checkpoint->slots ^ (shard < source_slots.size() ? source_slots[shard] : SlotSet());
  }
  if (moved.any()) source::fail_resharded(moved);
  for (std::size_t shard = 0; shard < stored.checkpoints.size(); ++shard) {
    const std::optional<Checkpoint>& checkpoint = stored.checkpoints[shard];
    if (!checkpoint)
      fail(ErrorKind::no_resume, "the target has lost the checkpoint of source shard {}", shard);
    if (checkpoint->phase == Checkpoint::Phase::broken) {
      fail(ErrorKind::no_resume,
           "cannot resume shard {}: its checkpoint records an eviction or a permanent command error on the "
           "target",
           shard);
    }
  }
}

}  // namespace

bool StoredJob::has_checkpoint() const {
  return std::ranges::any_of(checkpoints, &std::optional<Checkpoint>::has_value);
}

bool StoredJob::is_streaming() const {
  return has_checkpoint() &&
         std::ranges::none_of(checkpoints, [](const std::optional<Checkpoint>& checkpoint) {
           return checkpoint && checkpoint->phase == Checkpoint::Phase::loading;
         });
}

void check_rules(const StoredJob& stored, const Settings& settings) {
  for (const std::optional<Checkpoint>& checkpoint : stored.checkpoints) {
    if (!checkpoint || checkpoint->rules_hash == compute_rules_hash(settings)) continue;
    fail(settings.starts_over ? ErrorKind::no_resume : ErrorKind::config,
         "the target has this job's checkpoint, which was made with other filters, renames or --ttl-grace; "
         "repeat "
         "those, name a separate job with --job, or --start-over");
  }
}

StartAction choose_start_action(const StoredJob& stored, const Settings& settings,
                                std::span<const SlotSet> source_slots, bool replaces_snapshot) {
  if (!replaces_snapshot || !settings.starts_over) check_rules(stored, settings);
  if (replaces_snapshot) return StartAction::replace_snapshot;
  if (!stored.is_streaming()) {
    if (source::start_in(settings.source.link)) return StartAction::start_at_position;
    return stored.has_checkpoint() ? StartAction::retry_snapshot : StartAction::load_snapshot;
  }
  const ConflictMode mode = get_conflict_mode(settings);
  const ConflictMode stored_mode = stored.record ? stored.record->mode : mode;
  // Only a snapshot tells which of the target's keys the source lacks.
  if (mode == ConflictMode::mirror && stored_mode != mode) return StartAction::replace_snapshot;
  if (mode == ConflictMode::fail && stored_mode == ConflictMode::skip) {
    fail(ErrorKind::config,
         "this job has run with --skip-existing; repeat that to keep the pre-existing keys, or give -r to "
         "replace them");
  }
  check_resumable(stored, source_slots);
  return StartAction::resume;
}

bool may_finish_without_source(const StoredJob& stored, const Settings& settings) {
  return settings.finishes_when_quiet && settings.target.allow_loss && !settings.starts_over &&
         stored.is_streaming();
}

void check_deletions(const DeletionCounts& counts, std::optional<std::uint64_t> max_delete) {
  constexpr std::uint64_t kAlwaysAllowed = 1000;
  if (max_delete) {
    if (counts.deleted <= *max_delete) return;
    fail(ErrorKind::exists, "{} of the target's keys would be deleted, but --max-delete is {}",
         counts.deleted, *max_delete);
  }
  if (counts.of_other_jobs > 0) {
    fail(ErrorKind::exists,
         "{} keys that another job may have written would be deleted from the target; --max-delete {} allows "
         "that",
         counts.of_other_jobs, counts.deleted);
  }
  if (counts.is_source_lost && counts.deleted > 0) {
    fail(ErrorKind::exists,
         "the source's snapshot has no covered key, so {} keys would be deleted from the target; "
         "--max-delete {} "
         "allows that",
         counts.deleted, counts.deleted);
  }
  if (counts.deleted <= kAlwaysAllowed || counts.deleted <= counts.covered / 2) return;
  fail(ErrorKind::exists,
       "{} of the {} covered keys would be deleted from the target; check that the source and the target are "
       "the right "
       "ones, then allow it with --max-delete {} or --max-delete all",
       counts.deleted, counts.covered, counts.deleted);
}

FinishAction choose_finish_action(const FinishFacts& facts) {
  constexpr std::int64_t kQuietAfterRequestMs = 1000;
  constexpr std::int64_t kQuietMs = 5000;
  if (facts.requested_at_ms && facts.last_write_ms > *facts.requested_at_ms + kQuietAfterRequestMs)
    return FinishAction::reject_writes;
  if (facts.has_dirty_keys || (!facts.requested_at_ms && !facts.finishes_when_quiet))
    return FinishAction::keep_streaming;
  const std::int64_t required_ms =
      facts.requested_at_ms ? std::max(*facts.requested_at_ms, facts.last_write_ms + kQuietAfterRequestMs)
                            : facts.last_write_ms + kQuietMs;
  return facts.synchronized_at_ms >= required_ms ? FinishAction::finish : FinishAction::keep_streaming;
}

}  // namespace rdbkit::sync
