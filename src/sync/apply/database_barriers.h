#pragma once

#include "../loop_detector.h"
#include "../target_scan.h"
#include "key_ownership.h"

namespace rdbkit::sync {

/// Applies a command that concerns whole databases or slots to just the keys that the shard has written. The
/// deletions cannot commit with a checkpoint, so they can be repeated. All earlier commands must be
/// confirmed.
class DatabaseBarrier {
 public:
  /// `offset` is the end of the command. All references must outlive it.
  DatabaseBarrier(const ShardContext& shard, KeyOwnership& ownership, LoopDetector& loops,
                  const command::SourceCommand& source, std::uint64_t offset);

  /// FLUSHALL, FLUSHDB, or the flush of some slots.
  void flush();
  /// SWAPDB, by copying the keys of both databases again.
  void swap_databases();
  /// Whether the target has a key that the shard has not written.
  [[nodiscard]] bool has_foreign_keys();

 private:
  /// Visits the keys that `scope` covers and that come from `slots`.
  void for_each_page(filter::KeyScope& scope, const KeyPageHandler& handler);
  void check_flush(filter::KeyScope& scope);
  void delete_keys(std::uint64_t db, std::vector<TargetKey>& keys);
  void reject_mapping_conflict() const;

  const ShardContext& shard_;
  KeyOwnership& ownership_;
  LoopDetector& loops_;
  const command::SourceCommand& source_;
  std::uint64_t offset_;
  PreexistingKeys& preexisting_keys_;
  filter::KeyScope scope_;
  std::vector<filter::KeyScope> other_scopes_;
  /// The source's slots that the command concerns.
  SlotSet slots_;
};

}  // namespace rdbkit::sync
