#pragma once

#include "attempt_context.h"
#include "lifecycle.h"
#include "rdbkit/source/feeds.h"
#include "rdbkit/source/inputs.h"
#include "rdbkit/target/inventory.h"

namespace rdbkit::sync {

/// Removes the keys that an interrupted load has written, and its checkpoints. That snapshot has stayed in
/// the spool directory, since it tells those keys from the target's others.
void undo_interrupted_load(const AttemptContext& attempt, const StoredJob& stored);

/// Writes a job's first keys and its first checkpoints.
class SnapshotLoader {
 public:
  /// Both must outlive it.
  SnapshotLoader(const AttemptContext& attempt, source::Feeds& feeds) : attempt_(attempt), feeds_(feeds) {}

  /// Loads the feeds' snapshots. `old_shard_count` is above 0 if they replace those of a job that was
  /// streaming.
  void load(std::size_t old_shard_count);
  /// For a target that has received the keys in another way.
  void start_at(const source::StreamPosition& position);

  /// Whether it has stored anything on the target.
  [[nodiscard]] bool has_written() const { return has_written_; }
  /// The source's cached scripts, and the RDB version of its snapshot or 0.
  [[nodiscard]] const std::set<std::string>& get_scripts() const { return inventory_.scripts; }
  [[nodiscard]] std::uint64_t get_rdb_version() const { return checkpoints_.front().source_version; }

 private:
  void create_checkpoints();
  void reject_own_source() const;
  void inspect_source_keys(const flow::Passes& all_keys);
  [[nodiscard]] bool is_target_empty() const;
  void list_loaded_libraries();
  void store_initial_state(std::size_t old_shard_count);
  void store_key_set();
  void write_keys(flow::Passes keys);
  void begin_without_keys();

  const AttemptContext& attempt_;
  source::Feeds& feeds_;
  JobRecord record_ = JobRecord::create(attempt_.settings());
  std::vector<Checkpoint> checkpoints_;
  target::Inventory inventory_;
  std::set<std::string> upstream_ids_;
  bool has_written_ = false;
};

}  // namespace rdbkit::sync
