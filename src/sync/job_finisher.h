#pragma once

#include "attempt_context.h"
#include "shard_supervisor.h"

namespace rdbkit::sync {

/// Applies the stream until the source has stopped writing, and restores the exact TTLs.
/// Throws an Error, and leaves the job resumable, if writes go on after the user has asked to finish.
void stream_until_finished(const AttemptContext& attempt, ShardSupervisor& supervisor);

/// Records that the job has finished, and removes all else that it keeps on the target.
void remove_state(const AttemptContext& attempt, std::size_t shard_count);

/// Finishes where the checkpoints are, from the target alone. What the source has beyond them is a loss.
void finish_without_source(const AttemptContext& attempt, const StoredJob& stored, std::string_view cause);

/// Throws an Error if the job has finished before, and its target may be in use.
void reject_finished_job(const AttemptContext& attempt, const std::function<StoredJob()>& read_stored_job);

/// Whether the target has a key that both the job and one of `other_scopes` cover.
[[nodiscard]] bool has_shared_keys(const AttemptContext& attempt, std::span<filter::KeyScope> other_scopes);

}  // namespace rdbkit::sync
