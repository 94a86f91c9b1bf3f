#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>

#include "applier.h"
#include "job_context.h"
#include "rdbkit/base/rate_limit.h"
#include "rdbkit/source/command_log.h"

namespace rdbkit::sync {

/// Collects one shard's commands and state changes, and commits them with its checkpoint, which it alone
/// advances. After any exception from `commit` or `drain`, it must be opened again. For one thread.
class BatchCommitter {
 public:
  /// A part of the stream whose commands were sent together.
  struct SentBatch {
    source::StreamPosition begin;
    std::uint64_t end = 0;
    /// If it is applied later than this, it may miss keys that have expired.
    std::int64_t valid_until_ms = INT64_MAX;
    flow::Tally counters{};
  };
  using ConfirmHandler = std::function<void(const SentBatch&)>;

  /// All references must outlive it. `on_confirm` is called for each batch that the target has confirmed.
  BatchCommitter(const JobContext& job, std::size_t shard, target::Destination& destination,
                 source::CommandLog& log, ConfirmHandler on_confirm);

  /// Discards what is not sent, reads the stored checkpoint, and moves the log there. Throws a no_resume
  /// Error if the target holds writes that the source's present history lacks.
  void open();

  /// Its position follows the commands that were added.
  [[nodiscard]] Checkpoint& checkpoint() { return checkpoint_; }
  [[nodiscard]] CommandBatch& commands() { return commands_; }
  [[nodiscard]] StateChanges& state_changes() { return state_changes_; }
  /// The one that is being collected.
  [[nodiscard]] SentBatch& batch() { return batch_; }
  [[nodiscard]] const std::deque<SentBatch>& get_unconfirmed() const { return unconfirmed_; }
  /// Of the confirmed batches.
  [[nodiscard]] flow::Tally get_totals() const;

  /// Whether the slot of `target_key` has had the command that ends at `offset`, although the checkpoint is
  /// behind.
  [[nodiscard]] bool is_applied(std::string_view target_key, std::uint64_t offset) const {
    return offset <= max_slot_offset_ && applier_->is_slot_ahead(slot_of(target_key), offset);
  }
  /// The end of the last command that any slot had when the committer was opened.
  [[nodiscard]] std::uint64_t get_max_slot_offset() const { return max_slot_offset_; }
  /// How much of the stream one batch should cover, and whether the present one is large enough.
  [[nodiscard]] std::uint64_t get_batch_bytes();
  [[nodiscard]] bool is_full();

  /// For a batch with a command that may delete the job's state. It then commits only if the registry of jobs
  /// is still `registry`, and stores the state again.
  void protect_state(const std::string& registry) { commands_.required_registry = registry; }

  /// On return, all earlier batches are confirmed.
  void commit();
  /// Waits until every batch is confirmed.
  void drain();
  void commit_and_drain();
  /// Confirms a batch without commands, and writes nothing to the target.
  void skip_batch();
  [[nodiscard]] std::int64_t get_last_commit_ms() const { return last_commit_ms_; }

 private:
  void check_slot_history(const std::string& stored_replid) const;
  void confirm(std::size_t remaining_count);

  const JobContext& job_;
  std::size_t shard_;
  target::Destination& destination_;
  source::CommandLog& log_;
  ConfirmHandler on_confirm_;
  RateLimit command_rate_;
  RateLimit byte_rate_;
  std::unique_ptr<Applier> applier_;
  std::uint64_t max_slot_offset_ = 0;
  Checkpoint checkpoint_;
  CommandBatch commands_;
  StateChanges state_changes_;
  SentBatch batch_;
  std::deque<SentBatch> unconfirmed_;
  flow::Tally totals_;
  std::int64_t last_commit_ms_ = 0;
};

}  // namespace rdbkit::sync
