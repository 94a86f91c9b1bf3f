#include "resync_installer.h"

#include "rdbkit/command/name_collisions.h"
#include "rdbkit/flow/each_record.h"
#include "rdbkit/target/preflight.h"

namespace rdbkit::sync {

void ResyncInstaller::for_each_key(bool is_written, const std::function<void(KeyName, KeyName)>& handler) {
  for (const source::KeyCopier::Key& copy : resync_.get_keys()) {
    const KeyName source = {copy.db, copy.name};
    if (written_keys_.contains(source.encode()) != is_written) continue;
    const Buffer key(copy.name);
    Arena arena;
    if (const auto name = scope_.map_key(copy.db, key.view(), arena))
      handler(source, {scope_.map_db(copy.db), *name});
  }
}

void ResyncInstaller::list_written_keys() {
  const rdb::Dialect& dialect = shard_.destination.abilities().dialect;
  const std::int64_t target_now_ms = unix_time_ms() + shard_.destination.servers().clock_lead_ms();
  Arena arena;
  flow::EachRecord lister([&](const flow::Batch& batch, const rdb::Record& key, flow::Tally& /*tally*/) {
    if (key.kind != rdb::Record::Kind::key || scope_.judge(key, *batch.source) || dialect.lacks(key.type))
      return;
    if (key.expires() && executor_.get_expiry_policy().defer(key.expire_at_ms) <= target_now_ms) return;
    written_keys_.insert(KeyName{key.db, key.key}.encode());
    arena.clear();
    if (key.expires() || key.type == rdb::Type::ttlhash)
      shard_.job.ttl_names.add(scope_.map_key(key.db, key.key, arena).value_or(key.key));
  });
  resync_.read_copies(nullptr).run("", lister);
}

void ResyncInstaller::delete_missing_keys() {
  std::map<std::uint64_t, std::vector<TargetKey>> keys_by_db;
  for_each_key(false, [&](KeyName source, KeyName target) {
    if (executor_.ownership().is_owned_by(source, target))
      keys_by_db[target.db].push_back({std::string(target.key)});
  });
  for (auto& [db, keys] : keys_by_db) {
    // The target holds none of the job's keys in a database that it lacks.
    if (db != 0 &&
        shard_.client.call(shard_.destination.servers().owner(0), {"SELECT", std::to_string(db)}).is_error())
      continue;
    if (db != 0) shard_.client.require(shard_.destination.servers().owner(0), {"SELECT", "0"});
    read_key_content(scope_, {}, db, keys, shard_.client);
    for (const TargetKey& key : keys) {
      if (!key.has_covered_content(scope_)) continue;
      shard_.committer.commands().add({"DEL", key.name}, CommandBatch::kInternal, db, slot_of(key.name));
      executor_.ownership().record_deletion({db, key.name});
    }
  }
}

void ResyncInstaller::claim_written_keys() {
  KeyOwnership& ownership = executor_.ownership();
  if (!ownership.is_active()) return;
  for_each_key(true, [&](KeyName source, KeyName target) { ownership.enqueue_key(source, target); });
  ownership.query_enqueued_keys();
  std::unordered_map<std::string, KeyName> source_by_target;
  for_each_key(true, [&](KeyName source, KeyName target) {
    const auto [entry, is_new] = source_by_target.try_emplace(target.encode(), source);
    if (!is_new)
      command::fail_name_collision(entry->second, source, target, "change the renames, or leave one out");
    ownership.check_write(source, target, ownership.find_owner(source, target));
    ownership.record_write(source, target);
  });
}

void ResyncInstaller::install(target::Loader& loader) {
  BatchCommitter& committer = shard_.committer;
  Checkpoint& checkpoint = committer.checkpoint();
  const flow::Passes copies = resync_.read_copies(&scope_);
  const target::Inventory inventory =
      take_inventory(copies, shard_.destination.servers(), shard_.destination.abilities());
  for (const auto& [db, key] : inventory.dbs) check_database(db, key, shard_.client);
  checkpoint.has_ttls = checkpoint.has_ttls || inventory.has_deadlines;
  checkpoint.has_field_ttls = checkpoint.has_field_ttls || inventory.has_field_deadlines;
  // The slots must pass the copies, or a replay would apply commands that those include.
  checkpoint.position.last_write_offset = checkpoint.position.get_applied_offset();

  list_written_keys();
  for_each_key(true, [&](KeyName source, KeyName /*target*/) { executor_.loops().check_key(source); });
  delete_missing_keys();
  // A name must be free before another key takes it, and the key set must be stored before the key is
  // written.
  if (executor_.ownership().is_active()) committer.commit_and_drain();
  claim_written_keys();
  if (!committer.state_changes().empty()) committer.commit_and_drain();
  flow::Tally loaded;
  loader.run(copies,
             {.purpose = target::Task::Purpose::overwrite,
              .map_deadline = [expiry = executor_.get_expiry_policy()](
                                  std::int64_t at_ms) { return expiry.defer(at_ms); },
              .deletes_expired_keys = true},
             loaded);

  for (const source::KeyCopier::Key& copy : resync_.get_keys()) {
    const KeyName source = {copy.db, copy.name};
    shard_.dirty_keys.mark_copied(source, copy.offset,
                                  resync_.may_hide_keys() && !written_keys_.contains(source.encode()));
  }
  committer.batch().counters.losses += inventory.tally.losses;
  committer.batch().counters.keys_copied_again += resync_.get_keys().size();
  committer.commit();
}

}  // namespace rdbkit::sync
