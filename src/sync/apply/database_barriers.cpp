#include "database_barriers.h"

#include <algorithm>
#include <utility>

#include "../lifecycle.h"
#include "rdbkit/command/database_commands.h"

namespace rdbkit::sync {

DatabaseBarrier::DatabaseBarrier(const ShardContext& shard, KeyOwnership& ownership, LoopDetector& loops,
                                 const command::SourceCommand& source, std::uint64_t offset)
    : shard_(shard),
      ownership_(ownership),
      loops_(loops),
      source_(source),
      offset_(offset),
      preexisting_keys_(shard.job.state.preexisting_keys()),
      scope_(shard.job.settings.rules),
      other_scopes_(shard.job.state.get_other_scopes(read_registry(shard.client), true)),
      slots_(shard.committer.checkpoint().slots) {
  if (slots_.none()) slots_.set();
  if (source.info->kind == command::CommandKind::cluster)
    slots_ &= find_flushed_slots(*source.info, source.command).value_or(SlotSet());
}

void DatabaseBarrier::reject_mapping_conflict() const {
  const std::string_view conflict =
      find_mapping_conflict(source_, scope_, &shard_.committer.checkpoint().source_dbs);
  if (!conflict.empty()) fail(ErrorKind::no_resume, "{}", conflict);
}

void DatabaseBarrier::for_each_page(filter::KeyScope& scope, const KeyPageHandler& handler) {
  scan_target(scope, shard_.client, [&](std::uint64_t db, std::vector<TargetKey>& keys) {
    if (!slots_.all()) {
      std::erase_if(keys, [&](const TargetKey& key) {
        return !slots_[slot_of(KeyName::decode(ownership_.find_source_key({db, key.name})).key)];
      });
    }
    read_key_content(scope, other_scopes_, db, keys, shard_.client);
    std::erase_if(keys, [&](const TargetKey& key) {
      return !key.has_covered_content(scope) || shard_.committer.is_applied(key.name, offset_);
    });
    handler(db, keys);
  });
}

void DatabaseBarrier::check_flush(filter::KeyScope& scope) {
  const ConflictMode mode = get_conflict_mode(shard_.job.settings);
  DeletionCounts counts;
  for_each_page(scope, [&](std::uint64_t db, std::vector<TargetKey>& keys) {
    counts.covered += keys.size();
    for (const TargetKey& key : keys) {
      const KeyName target = {db, key.name};
      const bool is_preexisting = preexisting_keys_.contains(target);
      if (is_preexisting && mode == ConflictMode::skip) continue;
      if (is_preexisting) ownership_.check_write(target, target, KeyOwnership::Owner::preexisting);
      if (loops_.has_loop()) loops_.check_key(KeyName::decode(ownership_.find_source_key(target)));
      const bool is_of_other_job = is_covered_by_any(other_scopes_, db, key);
      if (is_of_other_job) ++counts.of_other_jobs;
      if (is_of_other_job || is_preexisting) ++counts.deleted;
    }
  });
  check_deletions(counts, shard_.job.settings.max_delete);
}

void DatabaseBarrier::delete_keys(std::uint64_t db, std::vector<TargetKey>& keys) {
  query_keys(shard_.destination.abilities().remove_verb(), db, keys, shard_.client);
  StateChanges changes;
  for (const TargetKey& key : keys) {
    if (preexisting_keys_.contains({db, key.name})) ++shard_.committer.batch().counters.keys_deleted;
    preexisting_keys_.remove({db, key.name}, changes);
    preexisting_keys_.clear_origin({db, key.name}, changes);
  }
  shard_.job.state.store_changes(shard_.client, changes, true);
}

void DatabaseBarrier::flush() {
  filter::Rules rules = scope_.rules();
  if (source_.info->name == "flushdb") {
    const std::vector<std::uint64_t>& source_dbs = shard_.committer.checkpoint().source_dbs;
    if (command::is_merged_db(scope_, source_.db, &source_dbs) &&
        !std::ranges::contains(source_dbs, source_.db))
      return;
    reject_mapping_conflict();
    rules.dbs = {source_.db};
  }
  filter::KeyScope scope(rules);
  if (!preexisting_keys_.empty() || !other_scopes_.empty() || loops_.has_loop()) check_flush(scope);

  const bool keeps_preexisting = shard_.job.settings.target.on_existing_key != target::OnExisting::replace;
  // A key may escape one scan while its slot moves.
  for (bool has_deleted = true; std::exchange(has_deleted, false);) {
    for_each_page(scope, [&](std::uint64_t db, std::vector<TargetKey>& keys) {
      if (keeps_preexisting)
        std::erase_if(keys, [&](const TargetKey& key) { return preexisting_keys_.contains({db, key.name}); });
      has_deleted = has_deleted || (!keys.empty() && shard_.is_target_cluster());
      delete_keys(db, keys);
    });
    if (shard_.is_target_cluster()) shard_.client.servers().confirm(shard_.client.stop());
  }
}

void DatabaseBarrier::swap_databases() {
  reject_mapping_conflict();
  const auto dbs = command::get_swapped_dbs(source_.command);
  filter::KeyScope job_scope = shard_.job.make_scope();
  // A pre-existing key that is skipped hides a source key of its name, which may now be covered in the other
  // database.
  const auto mark_dirty = [&](std::string_view source_key) {
    const Buffer key(source_key);
    Arena arena;
    for (const std::uint64_t db : dbs) {
      if (job_scope.map_key(db, key.view(), arena)) shard_.dirty_keys.add({db, source_key}, offset_);
    }
    if (shard_.committer.is_full()) shard_.committer.commit_and_drain();
  };
  shard_.dirty_keys.for_each([&](KeyName key) {
    if (std::ranges::contains(dbs, key.db)) mark_dirty(key.key);
  });
  filter::Rules rules = scope_.rules();
  rules.dbs.assign_range(dbs);
  filter::KeyScope scope = filter::KeyScope(rules).without_content_filters();
  for_each_page(scope, [&](std::uint64_t db, std::vector<TargetKey>& keys) {
    for (const TargetKey& key : keys)
      mark_dirty(KeyName::decode(ownership_.find_source_key({db, key.name})).key);
  });
}

bool DatabaseBarrier::has_foreign_keys() {
  filter::Rules all_keys;
  all_keys.drops_internal_keys = true;
  filter::KeyScope whole_target(all_keys);
  bool has_foreign_key = !other_scopes_.empty() || !slots_.all() || loops_.has_loop();
  scan_target(whole_target, shard_.client, [&](std::uint64_t db, std::vector<TargetKey>& keys) {
    read_key_content(scope_, {}, db, keys, shard_.client);
    has_foreign_key =
        has_foreign_key || std::ranges::any_of(keys, [&](const TargetKey& key) {
          return !is_covered_by_any({&scope_, 1}, db, key) || preexisting_keys_.contains({db, key.name});
        });
  });
  return has_foreign_key;
}

}  // namespace rdbkit::sync
