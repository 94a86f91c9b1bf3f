#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "apply/shard_replicator.h"
#include "lifecycle.h"
#include "rdbkit/base/first_failure.h"
#include "rdbkit/sync/sync.h"

namespace rdbkit::sync {

/// Runs the replicators of all shards, each on a thread of its own, and reports on them together. Its members
/// are for one thread, and throw the first failure of any shard.
class ShardSupervisor {
 public:
  /// `rdb_version` is that of the source's snapshot, or 0. All references must outlive the supervisor.
  ShardSupervisor(JobContext job, source::Feeds& feeds, std::uint64_t rdb_version,
                  const std::set<std::string>& scripts, const Callbacks& callbacks, FirstFailure& failure);
  ~ShardSupervisor();

  /// With `resyncs_skipped_keys`, the keys that --skip-existing has kept become dirty.
  void open(bool resyncs_skipped_keys);
  /// Applies the stream until the job should finish, or the source keeps writing after the user has asked for
  /// that.
  [[nodiscard]] FinishAction stream();
  /// Applies all that the source's present masters have now.
  void catch_up();
  void begin_finish();

  /// When the source last ran a covered write, by our clock.
  [[nodiscard]] std::int64_t get_last_write_ms() const;
  [[nodiscard]] bool is_finish_requested() const { return finish_requested_at_ms_.has_value(); }
  /// Whether the lag has ever been small.
  [[nodiscard]] bool has_caught_up() const { return has_caught_up_; }
  [[nodiscard]] std::vector<Checkpoint> get_checkpoints() const;
  [[nodiscard]] std::uint64_t count_dirty_keys() const;
  [[nodiscard]] flow::Tally get_totals() const;

 private:
  void run_on_all_shards(std::string_view phase, const std::function<void(ShardReplicator&)>& action);
  void poll(std::string_view phase);
  void check_finish_timeout(std::int64_t progress_mark);
  void wait_for_other_shards(std::size_t shard);

  JobContext job_;
  source::Feeds& feeds_;
  const Callbacks& callbacks_;
  FirstFailure& failure_;
  std::vector<std::unique_ptr<source::ReplicationLog>> logs_;
  std::vector<std::unique_ptr<ShardReplicator>> replicators_;
  std::optional<std::int64_t> finish_requested_at_ms_;
  std::string last_replids_;
  std::atomic<FinishAction> finish_action_ = FinishAction::keep_streaming;
  bool has_caught_up_ = false;
  std::int64_t last_progress_mark_ = 0;
  std::int64_t progressed_at_ms_ = 0;
};

}  // namespace rdbkit::sync
