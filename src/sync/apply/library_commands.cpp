#include "library_commands.h"

#include <algorithm>

#include "rdbkit/base/text.h"
#include "rdbkit/command/deferred_keys.h"
#include "rdbkit/command/library_change.h"

namespace rdbkit::sync {
namespace {

void delete_library(const std::string& name, const ShardContext& shard) {
  for (const std::size_t master : shard.client.servers().masters()) {
    const resp::Reply reply = shard.client.call(master, {"FUNCTION", "DELETE", name});
    if (reply.is_error() && !reply.text.contains("not found"))
      shard.client.at(master).fail_reply("it", reply);
  }
  shard.job.state.update_record(shard.client,
                                [&](JobRecord& record) { record.loaded_libraries.erase(name); });
}

// The code of a library that the target has; empty if it has the name but will not show the code.
std::optional<std::string> find_preexisting_library(const std::string& name, const std::string& code,
                                                    target::Client& client) {
  for (const std::size_t master : client.servers().masters()) {
    const resp::Reply libraries = client.call(master, {"FUNCTION", "LIST", "LIBRARYNAME", name, "WITHCODE"});
    for (const resp::Reply& library : libraries.items) {
      if (library.member("library_name").text == name) return library.member("library_code").text;
    }
    if (libraries.is_error() &&
        client.call(master, {"FUNCTION", "LOAD", code}).text.contains("already exists"))
      return "";
  }
  return std::nullopt;
}

bool load_library(const std::string& code, const ShardContext& shard) {
  const std::string name = rdb::library_name(code);
  const target::Settings& settings = shard.job.settings.target;
  if (settings.on_existing_library != target::OnExisting::replace &&
      !shard.job.state.get_record().loaded_libraries.contains(name)) {
    const std::optional<std::string> preexisting_code = find_preexisting_library(name, code, shard.client);
    // Another shard may have loaded it meanwhile.
    if (preexisting_code && !shard.job.state.get_record().loaded_libraries.contains(name)) {
      if (preexisting_code == code) return false;
      const std::string cause = fmt::format(
          "the target has other code for the function library \"{}\", and keeps it; --functions replaces it",
          printable_key(name));
      if (settings.on_existing_library == target::OnExisting::fail) throw Error(ErrorKind::exists, cause);
      settings.warn(cause);
      shard.job.state.update_record(shard.client,
                                    [&](JobRecord& record) { record.skipped_libraries.insert(name); });
      ++shard.committer.batch().counters.existing_libraries;
      return false;
    }
  }
  shard.job.state.update_record(shard.client, [&](JobRecord& record) {
    record.loaded_libraries.insert(name);
    record.skipped_libraries.erase(name);
  });
  for (const std::size_t master : shard.client.servers().masters())
    shard.client.require(master, {"FUNCTION", "LOAD", "REPLACE", code});
  return true;
}

}  // namespace

void ScriptCache::add(std::string_view body) {
  constexpr std::size_t kMaxTotalBytes = 8 * limits::kMiB;
  if (total_bytes_ < kMaxTotalBytes && bodies_.try_emplace(command::compute_script_id(body), body).second)
    total_bytes_ += body.size();
}

const Buffer* ScriptCache::find(std::string_view script_id) const {
  const auto entry = bodies_.find(lower_case(script_id));
  return entry == bodies_.end() ? nullptr : &entry->second;
}

bool apply_code_command(const command::SourceCommand& source, const ShardContext& shard,
                        ScriptCache& scripts) {
  if (source.info->name == "script") {
    // SCRIPT FLUSH is dropped, since the target's cache may serve other clients.
    if (source.command.word(1) != "load") return false;
    scripts.add(source.command.view(2));
    for (const std::size_t master : shard.client.servers().masters())
      shard.client.require(master, {"SCRIPT", "LOAD", source.command.view(2)});
    return true;
  }
  auto change = command::LibraryChange::parse(source.command);
  change.remove_unloadable(shard.destination.abilities().conversion(shard.job.settings.target),
                           shard.committer.batch().counters.losses);
  if (change.deletes_all && !shard.job.state.get_record().knows_libraries) {
    change.deletes_all = false;
    shard.job.settings.target.warn(
        "the source has deleted all function libraries; the target keeps its own, since this job began under "
        "version 1.0.0, which did not record the libraries that it loaded");
  }
  bool has_effect = false;
  for (const std::string& name : shard.job.state.get_record().loaded_libraries) {
    if (!change.deletes_all && change.deleted_name != name) continue;
    delete_library(name, shard);
    has_effect = true;
  }
  for (const std::string& code : change.loaded_codes) has_effect = load_library(code, shard) || has_effect;
  return has_effect;
}

}  // namespace rdbkit::sync
