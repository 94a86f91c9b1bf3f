#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "error_recovery.h"
#include "rdbkit/source/key_resync.h"
#include "rdbkit/target/refusal.h"

namespace rdbkit::sync {

/// Applies one shard's commands to the target, from its checkpoint on. After any error on the target, it
/// reads the checkpoint again and replays from there.
class ShardReplicator {
 public:
  /// What other threads may read. Times are by our clock.
  struct Progress {
    std::atomic<std::uint64_t> confirmed_offset = 0;
    std::atomic<std::uint64_t> command_count = 0;
    /// When the source last ran a covered update, and a deletion that may have been an expiry.
    std::atomic<std::int64_t> last_update_ms = 0;
    std::atomic<std::int64_t> last_deletion_ms = 0;
    std::atomic<bool> has_ttls = false;
    std::atomic<bool> has_dirty_keys = false;
    /// All that was planned up to a value of the first is confirmed when the second reaches that value.
    std::atomic<std::uint64_t> begun_batch_count = 0;
    std::atomic<std::uint64_t> confirmed_batch_count = 0;
  };

  /// `job` and `log` must outlive the replicator. `scripts` are those that the snapshot has brought.
  ShardReplicator(const JobContext& job, std::size_t shard, source::CommandLog& log,
                  const std::set<std::string>& scripts);
  ~ShardReplicator();

  /// Reads the shard's state from the target.
  void open();
  /// Applies commands until `is_done`, which is called between batches, and confirms all that was sent.
  void run(const std::function<bool()>& is_done);
  /// Applies them up to where the source is now, or to the end of a stored log. It waits for dirty keys to be
  /// copied, but only briefly while the source keeps writing them.
  void catch_up();
  /// From now on, expiry times are not deferred.
  void begin_finish();
  /// Has the next `open` list the pre-existing keys as dirty, since their commands were skipped.
  void resync_skipped_keys() { resyncs_skipped_keys_ = true; }

  [[nodiscard]] Progress& progress() { return progress_; }
  /// These require that no other member is running.
  [[nodiscard]] const Checkpoint& get_checkpoint() { return committer_.checkpoint(); }
  [[nodiscard]] flow::Tally get_totals() const;
  [[nodiscard]] std::uint64_t count_dirty_keys() const { return dirty_keys_.size(); }

 private:
  void run_with_recovery(const std::function<void()>& action);
  void handle_errors(const CommandErrors& errors, bool is_opening);
  void reopen();
  void mark_skipped_keys();
  void step();
  [[nodiscard]] bool execute_command();
  [[nodiscard]] bool advance_batch(std::uint64_t end);
  void end_batch();
  void on_confirm(const BatchCommitter::SentBatch& batch);
  void run_maintenance();
  void check_target();

  const JobContext& job_;
  source::CommandLog& log_;
  target::Destination destination_;
  target::Client client_;
  filter::KeyScope rules_scope_;
  BatchCommitter committer_;
  source::DirtyKeys dirty_keys_;
  ShardContext context_;
  ShardKnowledge knowledge_;
  ErrorRecovery recovery_;

  /// These are made anew by `reopen`.
  std::unique_ptr<PlanExecutor> executor_;
  std::unique_ptr<source::CommandReader> reader_;
  std::unique_ptr<target::Loader> loader_;
  std::unique_ptr<source::KeyResync> resync_;

  bool is_open_ = false;
  bool needs_topology_refresh_ = false;
  bool resyncs_skipped_keys_ = false;
  std::uint64_t evicted_key_count_ = 0;
  std::uint64_t reported_update_offset_ = 0;
  std::uint64_t reported_deletion_offset_ = 0;
  std::int64_t target_checked_at_ms_ = 0;
  target::Backoff backoff_;
  Progress progress_;
};

}  // namespace rdbkit::sync
