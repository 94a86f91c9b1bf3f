#include "state_migration.h"

#include "stored_fields.h"

namespace rdbkit::sync {
namespace {

// Each list has its version among its names.
std::vector<std::string> remove_list_version(std::vector<std::string> names) {
  if (!names.empty() && std::erase(names, "1") == 0) fail_stored_state();
  for (const std::string& name : names) {
    if (name.size() < KeyName::kDbBytes) fail_stored_state();
  }
  return names;
}

std::vector<std::string> read_skipped_keys(const JobKeys& keys, target::Client& client) {
  return remove_list_version(decode_list(client.require_for_key({"GET", keys.prefix() + "kept"}).text));
}

// A job that may not read the set has stored none.
std::vector<std::string> read_other_keys(const JobKeys& keys, target::Client& client) {
  std::vector<std::string> names;
  try {
    for (resp::Reply& name : client.require_for_key({"SMEMBERS", keys.prefix() + "own"}).items)
      names.push_back(std::move(name.text));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::refused) throw;
  }
  return remove_list_version(std::move(names));
}

}  // namespace

JobRecord infer_record(const Settings& settings, const JobKeys& keys, target::Client& client) {
  JobRecord record = JobRecord::create(settings);
  record.knows_origins = false;
  if (!read_other_keys(keys, client).empty()) record.mode = ConflictMode::fail;
  if (!read_skipped_keys(keys, client).empty()) record.mode = ConflictMode::skip;
  // It forwarded every FUNCTION command, unless a filter has made it leave the target's libraries alone.
  if (settings.target.on_existing_library == target::OnExisting::skip) return record;
  for (const resp::Reply& library : client.call(client.servers().owner(0), {"FUNCTION", "LIST"}).items)
    record.loaded_libraries.insert(library.member("library_name").text);
  record.knows_libraries = record.loaded_libraries.empty();
  return record;
}

void migrate_state(JobState& state, const JobRecord& record,
                   std::span<const std::optional<Checkpoint>> checkpoints, target::Client& client) {
  StateChanges changes;
  for (const auto& names : {read_skipped_keys(state.keys(), client), read_other_keys(state.keys(), client)}) {
    for (const std::string& name : names)
      changes.emplace_back(MemberKind::preexisting, KeyName::decode(name), KeyName::decode(name).key, true);
  }
  filter::KeyScope scope = state.make_scope();
  for (const std::optional<Checkpoint>& checkpoint : checkpoints) {
    if (!checkpoint) continue;
    for (const std::string& encoded : checkpoint->inline_dirty_keys) {
      const KeyName source = KeyName::decode(encoded);
      const Buffer key(source.key);
      Arena arena;
      if (const auto name = scope.map_key(source.db, key.view(), arena))
        changes.emplace_back(MemberKind::dirty, source, *name, true);
    }
  }
  state.store_changes(client, changes, true);
  state.update_record(client, [&](JobRecord& stored) { stored = record; });
  erase_version_1_lists(state.keys(), client);
}

void erase_version_1_lists(const JobKeys& keys, target::Client& client) {
  for (const char* name : {"kept", "own"}) client.require_for_key({"DEL", keys.prefix() + name});
}

}  // namespace rdbkit::sync
