#pragma once

#include "attempt_context.h"
#include "lifecycle.h"
#include "rdbkit/flow/passes.h"
#include "rdbkit/source/scratch_dump.h"

namespace rdbkit::sync {

/// Compares the target's covered keys with a snapshot's, before the first write. It fills the job's
/// PreexistingKeys in this process, and writes nothing to the target.
class TargetSurvey {
 public:
  /// `snapshot` has the job's scope as its selector. Throws an Error if the conflict mode or --max-delete
  /// forbids what the job would do. `is_replacement` is whether the job has loaded a snapshot before.
  TargetSurvey(const AttemptContext& attempt, const flow::Passes& snapshot, bool is_replacement);

  /// The target's keys that the snapshot has too.
  [[nodiscard]] std::uint64_t get_conflict_count() const { return conflict_count_; }
  /// For --mirror: deletes the covered keys that the snapshot lacks, and returns their number.
  std::uint64_t delete_stale_keys();

 private:
  void classify_key(KeyName target, bool is_in_snapshot, char flags);

  const AttemptContext& attempt_;
  ConflictMode mode_;
  source::ScratchDump stale_keys_;
  DeletionCounts deletions_;
  std::uint64_t conflict_count_ = 0;
};

}  // namespace rdbkit::sync
