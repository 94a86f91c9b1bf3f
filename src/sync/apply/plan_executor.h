#pragma once

#include <set>
#include <unordered_set>

#include "claim_translator.h"
#include "database_barriers.h"
#include "library_commands.h"
#include "rdbkit/command/command_planner.h"

namespace rdbkit::sync {

/// What a shard learns from the target's errors and from the stream, and keeps when it recovers.
struct ShardKnowledge {
  std::set<std::string, std::less<>> rejected_commands;
  ScriptCache scripts;
  /// Where the last covered update and the last covered deletion end in the stream.
  std::uint64_t last_update_offset = 0;
  std::uint64_t last_deletion_offset = 0;
};

/// Whether these losses include whole keys, which later commands may name.
[[nodiscard]] bool includes_lost_keys(const rdb::LossCounts& losses);

/// Carries out the plans for one shard's commands. It adds what the planner cannot know: which keys are dirty
/// or pre-existing, and which may have expired on the target. It is valid until the committer is opened
/// again.
class PlanExecutor {
 public:
  /// The committer must be open. The references must outlive the executor.
  PlanExecutor(const ShardContext& shard, ShardKnowledge& knowledge);

  [[nodiscard]] KeyOwnership& ownership() { return ownership_; }
  [[nodiscard]] LoopDetector& loops() { return loops_; }
  [[nodiscard]] command::ExpiryPolicy get_expiry_policy() { return planner_.context().expiry; }

  /// Comes before a batch that should end at the offset `end`. Returns where it must end.
  [[nodiscard]] std::uint64_t begin_batch(std::uint64_t end);
  /// Adds the current command of `in` to the batch, and advances the checkpoint. Returns false if the batch
  /// must end there.
  bool execute(const source::CommandReader& in);
  /// Stores the source's present replication id in the target's registry.
  void update_registration();

 private:
  [[nodiscard]] std::optional<command::KeyIndexes> find_unknown_keys(const resp::Command& command);
  [[nodiscard]] bool is_exclusive();
  void begin_transaction(const source::CommandReader& in);
  void drop(const command::SourceCommand& source, const command::Plan& plan, bool is_last_chunk);
  void record_write(const source::CommandReader& in);
  void record_db(std::uint64_t source_db);
  void count_losses(const command::Plan& plan);

  [[nodiscard]] bool run_barrier(const source::CommandReader& in);
  void forward_barrier(const source::CommandReader& in);
  void broadcast(const command::SourceCommand& source);

  void send(const command::Plan& plan, const source::CommandReader& in);
  [[nodiscard]] bool reads_stale_keys(const command::Plan& plan, const source::CommandReader& in);
  [[nodiscard]] bool may_read_expired_keys(const command::Plan& plan, const command::CommandInfo& info);
  [[nodiscard]] bool claim_keys(const command::Plan& plan, const source::CommandReader& in);
  void record_expiry(const command::Plan& plan, const command::CommandInfo& info);
  void add_commands(const command::Plan& plan, const source::CommandReader& in);
  void schedule_resync(const command::Plan& plan, std::uint64_t offset);

  const ShardContext& shard_;
  ShardKnowledge& knowledge_;
  Checkpoint& checkpoint_;
  command::CommandPlanner planner_;
  KeyOwnership ownership_;
  LoopDetector loops_;
  ClaimTranslator claims_;
  ExpiryGuard expiry_guard_;
  /// The target's registry of jobs, as last read.
  std::string registry_;
  bool has_other_jobs_ = false;
  std::set<std::uint64_t> checked_dbs_ = {0};
  std::uint64_t last_recorded_db_ = UINT64_MAX;
  std::unordered_set<std::size_t> lost_key_hashes_;
  std::uint64_t current_offset_ = 0;
  /// Whether the source's open transaction holds this job's own writes.
  bool is_returned_transaction_ = false;
  /// The slot of that transaction so far; kSlotCount once it is counted as split.
  std::optional<unsigned> transaction_slot_;
};

}  // namespace rdbkit::sync
