#include "shard_keys.h"

namespace rdbkit::sync {

void add_dirty_key_change(filter::KeyScope& scope, KeyName source, bool is_dirty, StateChanges& changes) {
  const Buffer key(source.key);
  Arena arena;
  changes.emplace_back(MemberKind::dirty, source,
                       scope.map_key(source.db, key.view(), arena).value_or(key.view()), is_dirty);
}

void load_shard_keys(const ShardContext& shard) {
  PreexistingKeys& preexisting_keys = shard.job.state.preexisting_keys();
  filter::KeyScope scope(shard.job.settings.rules);
  // The target has these changes already.
  StateChanges& discarded = shard.committer.state_changes();
  preexisting_keys.for_each_origin([&](KeyName target, KeyName source) {
    if (shard.owns_key(source.key)) preexisting_keys.clear_origin(target, discarded);
    discarded.clear();
  });
  const std::uint64_t offset = std::max(shard.committer.checkpoint().position.get_applied_offset(),
                                        shard.committer.get_max_slot_offset());
  shard.job.state.read_members(shard.client, [&](MemberKind kind, KeyName name) {
    if (kind == MemberKind::preexisting) {
      const auto source_keys =
          shard.job.shard_count > 1 ? scope.find_source_keys(name.key) : std::vector<std::string>();
      if (source_keys.empty() || shard.owns_key(source_keys.front())) preexisting_keys.add(name, discarded);
    } else if (kind == MemberKind::dirty && shard.owns_key(name.key)) {
      shard.dirty_keys.add(name, offset);
    } else if (shard.owns_key(name.key)) {
      const Buffer key(name.key);
      Arena arena;
      if (const auto target_key = scope.map_key(name.db, key.view(), arena))
        preexisting_keys.set_origin({scope.map_db(name.db), *target_key}, name, discarded);
    }
    discarded.clear();
  });
}

void store_shard_keys(const ShardContext& shard) {
  filter::KeyScope scope(shard.job.settings.rules);
  StateChanges& changes = shard.committer.state_changes();
  shard.dirty_keys.for_each([&](KeyName source) {
    add_dirty_key_change(scope, source, true, changes);
    shard.job.state.store_changes(shard.client, changes, false);
  });
}

}  // namespace rdbkit::sync
