#pragma once

#include "batch_committer.h"
#include "rdbkit/source/dirty_keys.h"

namespace rdbkit::sync {

/// The collaborators of the classes that apply one shard's commands. ShardReplicator owns them.
struct ShardContext {
  const JobContext& job;
  std::size_t index;
  source::CommandLog& log;
  target::Destination& destination;
  /// For queries beside the transactions.
  target::Client& client;
  BatchCommitter& committer;
  source::DirtyKeys& dirty_keys;

  [[nodiscard]] bool is_live() const { return log.get_feed() != nullptr; }
  [[nodiscard]] bool is_target_cluster() const { return destination.servers().is_cluster(); }
  /// Whether a source key of this name belongs to the shard.
  [[nodiscard]] bool owns_key(std::string_view source_key) const {
    const SlotSet& slots = committer.checkpoint().slots;
    return slots[slot_of(source_key)] || slots.none();
  }
};

}  // namespace rdbkit::sync
