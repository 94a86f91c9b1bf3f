#include "key_ownership.h"

#include <algorithm>
#include <map>
#include <utility>

#include "../target_scan.h"
#include "rdbkit/base/text.h"
#include "rdbkit/command/name_collisions.h"

namespace rdbkit::sync {

std::optional<std::uint64_t> find_primary_db(const filter::KeyScope& scope,
                                             const std::vector<std::uint64_t>& source_dbs,
                                             std::uint64_t target_db) {
  const auto db = std::ranges::find(source_dbs, target_db,
                                    [&](std::uint64_t source_db) { return scope.map_db(source_db); });
  return db == source_dbs.end() ? std::nullopt : std::optional(*db);
}

bool is_primary_key(filter::KeyScope& scope, const std::vector<std::uint64_t>& source_dbs, KeyName source,
                    KeyName target) {
  return (!scope.rules().maps_dbs() ||
          find_primary_db(scope, source_dbs, target.db).value_or(source.db) == source.db) &&
         scope.is_primary_name(source.key, target.key);
}

// A replay has resolved its collisions before it began.
KeyOwnership::KeyOwnership(const ShardContext& shard)
    : shard_(shard),
      preexisting_keys_(shard.job.state.preexisting_keys()),
      scope_(shard.job.settings.rules),
      may_collide_(scope_.rules().renames() && shard.is_live()),
      knows_origins_(shard.job.state.get_record().knows_origins),
      has_secondary_keys_(preexisting_keys_.has_origins()) {}

bool KeyOwnership::is_primary(KeyName source, KeyName target) {
  return is_primary_key(scope_, shard_.committer.checkpoint().source_dbs, source, target);
}

void KeyOwnership::enqueue_key(KeyName source, KeyName target) {
  // Another shard may write the name meanwhile.
  const bool is_shared = shard_.job.shard_count > 1 && !scope_.is_primary_name(source.key, target.key);
  if (!is_shared && !is_primary(source, target) && !preexisting_keys_.find_origin(target))
    enqueued_.try_emplace(target.encode(), true);
}

void KeyOwnership::query_enqueued_keys() {
  exists_on_target_ = std::exchange(enqueued_, {});
  std::map<std::uint64_t, std::vector<TargetKey>> keys_by_db;
  for (const auto& [name, exists] : exists_on_target_)
    keys_by_db[KeyName::decode(name).db].push_back({std::string(KeyName::decode(name).key)});
  for (const auto& [db, keys] : keys_by_db) {
    for (std::size_t index = 0; const resp::Reply& reply : query_keys("EXISTS", db, keys, shard_.client))
      exists_on_target_[KeyName{db, keys[index++].name}.encode()] = reply.number > 0;
  }
}

bool KeyOwnership::may_exist(const std::string& encoded_target) const {
  const auto entry = exists_on_target_.find(encoded_target);
  return entry == exists_on_target_.end() || entry->second;
}

bool KeyOwnership::query_exists(KeyName target) const {
  const std::array keys = {TargetKey{std::string(target.key)}};
  return query_keys("EXISTS", target.db, keys, shard_.client).front().number > 0;
}

bool KeyOwnership::is_owned_by(KeyName source, KeyName target) {
  if (preexisting_keys_.contains(target)) return false;
  if (!may_collide_) return true;
  const std::optional<std::string> origin = preexisting_keys_.find_origin(target);
  return origin ? KeyName::decode(*origin) == source : is_primary(source, target) || !knows_origins_;
}

KeyOwnership::Owner KeyOwnership::find_owner(KeyName source, KeyName target) {
  if (is_owned_by(source, target)) return Owner::same_key;
  if (preexisting_keys_.contains(target)) {
    if (shard_.job.settings.target.on_existing_key == target::OnExisting::replace || query_exists(target))
      return Owner::preexisting;
    // Someone has deleted it, perhaps to let the job continue.
    preexisting_keys_.remove(target, shard_.committer.state_changes());
    if (is_owned_by(source, target)) return Owner::same_key;
  }
  const std::optional<std::string> origin = preexisting_keys_.find_origin(target);
  has_secondary_keys_ = true;
  if (!origin && !may_exist(target.encode())) return Owner::same_key;

  shard_.committer.commit_and_drain();
  StateChanges unstored;
  const bool is_shared = shard_.job.shard_count > 1 && !scope_.rules().prefixes.empty();
  // While we look, another shard that writes the name must see that it is in dispute.
  if (is_shared && !origin) preexisting_keys_.set_origin(target, source, unstored);
  if (is_shared) shard_.job.wait_for_other_shards(shard_.index);
  const bool exists = query_exists(target);
  if (!origin) preexisting_keys_.clear_origin(target, unstored);
  return exists ? Owner::other_key : Owner::same_key;
}

void KeyOwnership::check_write(KeyName source, KeyName target, Owner owner) {
  if (owner == Owner::other_key) {
    command::fail_name_collision(KeyName::decode(find_source_key(target)), source, target,
                                 "change the renames, or leave one out");
  }
  if (owner == Owner::preexisting &&
      shard_.job.settings.target.on_existing_key != target::OnExisting::replace) {
    fail(ErrorKind::exists,
         "it would change the target's pre-existing key \"{}\" in db {}; resume with -r to replace that key, "
         "or with "
         "--skip-existing to keep it",
         printable_key(target.key), target.db);
  }
}

void KeyOwnership::record_write(KeyName source, KeyName target) {
  StateChanges& changes = shard_.committer.state_changes();
  if (preexisting_keys_.contains(target)) {
    preexisting_keys_.remove(target, changes);
    ++shard_.committer.batch().counters.keys_replaced;
  }
  if (!may_collide_) return;
  if (!exists_on_target_.empty()) exists_on_target_.erase(target.encode());
  if (is_primary(source, target)) return preexisting_keys_.clear_origin(target, changes);
  if (preexisting_keys_.find_origin(target) != source.encode())
    preexisting_keys_.set_origin(target, source, changes);
}

void KeyOwnership::record_deletion(KeyName target) {
  preexisting_keys_.clear_origin(target, shard_.committer.state_changes());
}

std::string KeyOwnership::find_source_key(KeyName target) {
  if (std::optional<std::string> origin = preexisting_keys_.find_origin(target)) return *origin;
  const std::vector<std::string> names = scope_.find_source_keys(target.key);
  const auto db = find_primary_db(scope_, shard_.committer.checkpoint().source_dbs, target.db);
  return KeyName{db.value_or(target.db), names.empty() ? target.key : names.front()}.encode();
}

}  // namespace rdbkit::sync
