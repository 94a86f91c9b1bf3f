#pragma once

#include <optional>
#include <span>

#include "checkpoint.h"
#include "job_state.h"

/// Version 1.0.0 had no job record. It stored its dirty keys in the checkpoint, the keys that --skip-existing
/// kept in the string `kept`, and its other pre-existing keys in the set `own`.
namespace rdbkit::sync {

/// The record of such a job, as far as its state tells. It writes nothing.
[[nodiscard]] JobRecord infer_record(const Settings& settings, const JobKeys& keys, target::Client& client);

/// Stores `record`, and moves those keys into the key set. It can be repeated after an interruption.
void migrate_state(JobState& state, const JobRecord& record,
                   std::span<const std::optional<Checkpoint>> checkpoints, target::Client& client);

void erase_version_1_lists(const JobKeys& keys, target::Client& client);

}  // namespace rdbkit::sync
