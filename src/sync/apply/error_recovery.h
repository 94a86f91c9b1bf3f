#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "plan_executor.h"

namespace rdbkit::sync {

/// Decides what the target's error replies mean, and finds the keys that failed, unanswered or late commands
/// may have left wrong. Those become dirty. What it has found is kept until the target has stored that.
class ErrorRecovery {
 public:
  /// Both must outlive it.
  ErrorRecovery(const ShardContext& shard, ShardKnowledge& knowledge);

  /// These come before the committer is opened again. `classify` returns the error to throw if another
  /// attempt times out, or nullopt if there is no reason to wait.
  [[nodiscard]] std::optional<Error> classify(const CommandErrors& errors);
  void record_lost_replies();

  /// After the committer was opened, and the shard's keys loaded. It adds to the committer's state changes.
  void mark_suspect_keys();
  /// Once those are stored. Throws the error that stops the job, if there is one.
  void conclude();
  [[nodiscard]] const std::optional<Error>& get_fatal_error() const { return fatal_error_; }

  /// For a confirmed batch that came too late, and may have missed keys that had expired.
  void mark_overdue_keys(const source::StreamPosition& begin, std::uint64_t end);

 private:
  struct Range {
    source::StreamPosition begin;
    std::uint64_t end;
    std::int64_t valid_until_ms = INT64_MAX;
  };
  using SuspectPredicate = std::function<bool(std::uint64_t offset, KeyName target)>;
  using TypesByDb = std::map<std::uint64_t, std::map<std::string, rdb::Type>>;

  void record_overdue_batches();
  void classify_reply(const CommandErrors::Command& failure, const std::string& server,
                      const source::CommandReader* in, std::optional<Error>& transient_error);
  [[nodiscard]] std::optional<Range> find_unanswered_range();
  void load_range(const Range& range);
  [[nodiscard]] TypesByDb collect_expected_types(const Range& range, const SuspectPredicate& is_suspect);
  void record_foreign_keys(const Range& range, const SuspectPredicate& is_suspect);
  void mark_keys(const Range& range, const SuspectPredicate& is_suspect);

  const ShardContext& shard_;
  ShardKnowledge& knowledge_;
  /// Only lists keys, so that it can run while the executor holds a plan.
  command::CommandPlanner key_lister_;
  std::vector<Range> overdue_ranges_;
  std::vector<Range> failed_ranges_;
  std::vector<Range> unanswered_ranges_;
  std::set<std::uint64_t> failed_offsets_;
  std::set<std::string> foreign_keys_;
  /// The commands that the present errors have shown the target to lack.
  std::set<std::string> newly_rejected_;
  /// At first, those of an earlier run.
  bool has_lost_replies_ = true;
  std::optional<Error> fatal_error_;
  bool is_broken_ = false;
};

}  // namespace rdbkit::sync
