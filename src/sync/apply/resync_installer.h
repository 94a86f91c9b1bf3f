#pragma once

#include <map>
#include <unordered_set>

#include "../target_scan.h"
#include "plan_executor.h"
#include "rdbkit/source/key_resync.h"
#include "rdbkit/target/loader.h"

namespace rdbkit::sync {

/// Makes the target's keys equal to one round of copies. All earlier commands must be confirmed.
class ResyncInstaller {
 public:
  /// All references must outlive it.
  ResyncInstaller(const ShardContext& shard, PlanExecutor& executor, source::KeyResync& resync)
      : shard_(shard), executor_(executor), resync_(resync), scope_(shard.job.make_scope()) {}

  /// Writes the keys that the source has and the job covers, deletes the job's others, and commits that they
  /// are clean. Throws an Error if a key would replace one that the job may not change.
  void install(target::Loader& loader);

 private:
  void list_written_keys();
  void delete_missing_keys();
  void claim_written_keys();
  /// Visits the covered keys that are written, or those that are not.
  void for_each_key(bool is_written, const std::function<void(KeyName source, KeyName target)>& handler);

  const ShardContext& shard_;
  PlanExecutor& executor_;
  source::KeyResync& resync_;
  filter::KeyScope scope_;
  /// Encoded source names.
  std::unordered_set<std::string> written_keys_;
};

}  // namespace rdbkit::sync
