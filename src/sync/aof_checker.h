#pragma once

#include "rdbkit/command/command_planner.h"
#include "rdbkit/command/deferred_keys.h"
#include "rdbkit/io/stream_log.h"
#include "rdbkit/source/scratch_dump.h"
#include "rdbkit/sync/aof_replay.h"
#include "state/preexisting_keys.h"

namespace rdbkit::sync {

/// All that precedes the first write of an AOF's replay. Each step throws an Error for what would stop it.
class AofChecker {
 public:
  /// All references must outlive it.
  AofChecker(const AofReplay::Source& source, target::Destination& destination,
             const source::Environment& environment, command::ExpiryPolicy expiry,
             PreexistingKeys& preexisting_keys);

  /// Decides between keys that get one name, and finds those that the target has. Both narrow the scope.
  void check_names();
  /// Plans every command, copies it to `log`, and lists the keys that get a deferred expiry time.
  void check_commands(io::StreamLog& log, command::DeferredKeys& deferred_keys);

  [[nodiscard]] const filter::KeyScope& get_scope() { return planner_.scope(); }
  [[nodiscard]] const flow::Tally& get_counts() const { return counts_; }
  [[nodiscard]] const std::vector<std::uint64_t>& get_base_dbs() const { return base_dbs_; }
  [[nodiscard]] std::uint64_t count_key_writes() const { return key_write_count_; }
  /// Deletes the keys that -r replaces.
  void delete_existing_keys();

 private:
  [[nodiscard]] std::optional<command::KeyIndexes> find_unknown_keys(const resp::Command& command);
  void list_names(source::ScratchDump& names);
  void check_other_keys();
  void check_key(const flow::Batch& batch, const rdb::Record& key, command::DeferredKeyBatch& deferred);
  [[nodiscard]] bool check_command(const command::SourceCommand& source, command::DeferredKeyBatch& deferred);
  void check_barrier(const command::SourceCommand& source, command::DeferredKeyBatch& deferred);
  void record_db(std::uint64_t source_db);

  const AofReplay::Source& source_;
  target::Destination& destination_;
  source::Environment environment_;
  PreexistingKeys& preexisting_keys_;
  bool is_target_empty_;
  command::CommandPlanner planner_;
  source::ScratchDump existing_keys_;
  /// The source's databases that have had keys so far, and those of the base.
  std::vector<std::uint64_t> source_dbs_;
  std::vector<std::uint64_t> base_dbs_;
  /// The last command that reaches keys without naming them, and whether one reaches beyond the job's scope.
  std::string whole_db_command_;
  bool reaches_all_keys_ = false;
  std::set<std::uint64_t> swapped_target_dbs_;
  flow::Tally counts_;
  std::uint64_t key_write_count_ = 0;
  std::set<std::size_t> lost_key_hashes_;
};

}  // namespace rdbkit::sync
