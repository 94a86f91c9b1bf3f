#include "overwrite_counter.h"

#include "rdbkit/command/command_table.h"
#include "rdbkit/resp/command.h"
#include "rdbkit/target/preflight.h"

namespace rdbkit::rows {
namespace {

void record_overwrite(const std::string& name, const resp::Command& command,
                      std::map<std::string_view, bool>& overwrites) {
  const std::string_view key = command.view(
      name == "rename" || command::find_command(name).layout == command::KeyLayout::second ? 2 : 1);
  if (name == "del" || name == "unlink") {
    overwrites[key] = true;
  } else if (name == "set" || name == "rename" || (name == "json.set" && command.view(2) == "$")) {
    overwrites[key] = false;
  } else if (const auto entry = overwrites.find(key);
             entry != overwrites.end() && !name.starts_with("pexpire")) {
    entry->second = false;
  }
}

}  // namespace

OverwriteCounter::OverwriteCounter(target::Destination& destination, flow::Tally& tally)
    : client_(destination.new_client()), tally_(tally) {
  for (const std::size_t master : client_.servers().masters()) {
    for (const auto& [db, key_count] : keyspace_of(master, destination.client()))
      nonempty_dbs_.emplace(master, db);
  }
}

void OverwriteCounter::count_keys(const target::CommandList& list) {
  if (nonempty_dbs_.empty()) return;
  std::map<std::uint32_t, Overwrites> overwrites;
  resp::Command command;
  for (std::size_t index = 0; index < list.groups.size(); ++index) {
    const target::CommandList::Group& group = list.groups[index];
    if (!nonempty_dbs_.contains({client_.servers().owner(group.slot), group.db})) continue;
    for (PaddedView bytes = list.bytes_of(index); command.parse(bytes);) {
      const std::string name = command.word(0);
      name == "flushdb" ? count_flushed_keys(group.slot, group.db)
                        : record_overwrite(name, command, overwrites[group.db]);
      bytes = bytes.slice(command.stored().size(), bytes.size() - command.stored().size());
    }
  }
  try {
    for (const auto& [db, keys] : overwrites) count_existing_keys(db, keys);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::refused) throw;
    client_.servers().settings().warn(
        fmt::format("replaced and deleted keys are not counted: {}", error.cause()));
    nonempty_dbs_.clear();
  }
}

void OverwriteCounter::count_flushed_keys(std::uint16_t slot, std::uint32_t db) {
  const std::size_t master = client_.servers().owner(slot);
  const std::uint64_t key_count = keyspace_of(master, client_)[db];
  if (key_count != target::kUnknownKeyCount) tally_.keys_deleted += key_count;
  nonempty_dbs_.erase({master, db});
}

void OverwriteCounter::count_existing_keys(std::uint32_t db, const Overwrites& overwrites) {
  std::vector<target::Client::Request> requests;
  requests.reserve(overwrites.size());
  for (const auto& [key, is_deleted] : overwrites)
    requests.push_back({slot_of(key), {"EXISTS", std::string(key)}});
  client_.select(db);
  const std::vector<resp::Reply> replies = client_.require_all(requests);
  for (std::size_t index = 0; const auto& [key, is_deleted] : overwrites) {
    if (replies[index++].number > 0) ++(is_deleted ? tally_.keys_deleted : tally_.keys_replaced);
  }
}

}  // namespace rdbkit::rows
