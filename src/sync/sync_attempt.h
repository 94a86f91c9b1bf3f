#pragma once

#include <memory>

#include "attempt_context.h"
#include "shard_supervisor.h"

namespace rdbkit::sync {

/// One history of a job: from a snapshot or a checkpoint to the finish, or to the need for a new snapshot.
class SyncAttempt {
 public:
  /// Connects to the target. All arguments must outlive the attempt, which adds its counts to `tally`.
  SyncAttempt(const Settings& settings, const Callbacks& callbacks, JobLock& lock, flow::Tally& tally);
  ~SyncAttempt();

  /// With `replaces_snapshot`, it ignores the checkpoints. `on_finished` runs before it returns.
  void run(bool replaces_snapshot);

  [[nodiscard]] bool has_caught_up() const { return supervisor_ && supervisor_->has_caught_up(); }
  /// Whether it has read its checkpoints and followed the source, and whether the source has accepted it at
  /// all.
  [[nodiscard]] bool has_streamed() const { return supervisor_ != nullptr; }
  [[nodiscard]] bool has_begun() const { return feeds_ != nullptr && (has_opened_shards_ || !is_resumed_); }

 private:
  void check_target_capabilities();
  [[nodiscard]] StoredJob read_stored_job();
  [[nodiscard]] StartAction choose_action(bool replaces_snapshot);
  void start(bool replaces_snapshot);
  void run_on_source(const std::function<void()>& action);
  void acquire_stored_job();
  void resume();
  void begin_job(StartAction action);
  void start_shards(std::uint64_t rdb_version, const std::set<std::string>& scripts,
                    bool resyncs_skipped_keys);
  void report_result();

  const Settings& settings_;
  const Callbacks& callbacks_;
  flow::Tally& tally_;
  JobFiles files_;
  Stop stop_;
  FirstFailure failure_{stop_};
  JobState state_;
  TtlBloomFilter ttl_names_;
  JobContext job_;
  target::Destination destination_;
  AttemptContext context_;
  source::FeedSettings feed_settings_;

  std::vector<source::Shard> shards_;
  StoredJob stored_;
  bool is_migrated_ = false;
  bool is_resumed_ = false;
  bool has_opened_shards_ = false;
  bool is_whole_target_ = false;
  bool has_other_jobs_ = false;
  bool shares_keys_ = false;
  std::unique_ptr<source::Feeds> feeds_;
  std::unique_ptr<ShardSupervisor> supervisor_;
};

}  // namespace rdbkit::sync
