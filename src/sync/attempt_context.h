#pragma once

#include <span>

#include "apply/job_context.h"
#include "rdbkit/sync/sync.h"
#include "rdbkit/target/destination.h"
#include "state/checkpoint.h"
#include "state/job_files.h"

namespace rdbkit::sync {

/// What the phases of one attempt work with, on the thread that runs it. SyncAttempt owns it all.
struct AttemptContext {
  const JobContext& job;
  const Callbacks& callbacks;
  const JobFiles& files;
  target::Destination& destination;
  flow::Tally& tally;

  [[nodiscard]] const Settings& settings() const { return job.settings; }
  [[nodiscard]] target::Client& client() const { return destination.client(); }

  /// One for each shard, while no replicator runs.
  void store_checkpoints(std::span<Checkpoint> checkpoints) const;
  /// Removes the checkpoints of that many shards, and the key set.
  void erase_checkpoints(std::size_t shard_count) const;
};

}  // namespace rdbkit::sync
