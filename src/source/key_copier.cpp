// ROLE in the transaction that dumps the keys tells where in the stream the copies belong.
#include "rdbkit/source/key_copier.h"

#include <algorithm>
#include <utility>

#include "key_fetcher.h"
#include "rdbkit/base/text.h"

namespace rdbkit::source {

KeyCopier::KeyCopier(const Feed& feed, std::uint64_t version, const Stop& stop)
    : shard_(feed.shard()),
      server_(feed.endpoint(), shard_.link, stop),
      family_(version == rdb::kValkeyVersion || !net::info_field(feed.info(), "valkey_version").empty()
                  ? rdb::Family::valkey
                  : rdb::Family::redis) {
  if (shard_.slots) server_.call({"READONLY"});
}

KeyCopier::~KeyCopier() = default;

void KeyCopier::copy(std::span<Key> keys, ScratchDump& dump) {
  // The source answers nobody else during a transaction, and holds a pipeline's replies until we read them.
  constexpr std::size_t kPipelineKeys = 256;
  if (!fetcher_) {
    fetcher_ = std::make_unique<KeyFetcher>(server_, keys.front().name, KeyFetcher::Transactions::callers);
    server_.require({"MULTI"});
    server_.require({"EXEC"});
  }
  const auto group_of = [&](const Key& key) {
    return std::pair(key.db, shard_.slots ? slot_of(key.name) : 0);
  };
  std::ranges::sort(keys, {}, group_of);
  while (!keys.empty()) {
    const std::uint64_t db = keys.front().db;
    select(db);

    std::vector<std::span<Key>> groups;
    for (std::size_t room = kPipelineKeys; room > 0 && !keys.empty() && keys.front().db == db;) {
      std::size_t size = 1;
      while (size < std::min(room, keys.size()) && group_of(keys[size]) == group_of(keys.front())) ++size;
      request(groups.emplace_back(keys.first(size)));
      keys = keys.subspan(size);
      room -= size;
    }
    for (const std::span<Key> group : groups) receive(group, dump);
  }
}

int KeyCopier::get_payload_version() const { return fetcher_ ? fetcher_->get_payload_version() : 0; }

bool KeyCopier::lacks_entry(std::uint64_t db, std::string_view key, std::string_view id) {
  select(db);
  const resp::Reply entries = server_.call({"XRANGE", key, id, id});
  if (net::is_passing(entries)) server_.fail_reply("XRANGE", entries);
  return !entries.is_error("NOPERM") && entries.items.empty();
}

void KeyCopier::select(std::uint64_t db) {
  if (db != db_) server_.require({"SELECT", std::to_string(db)});
  db_ = db;
}

void KeyCopier::request(std::span<const Key> keys) {
  server_.send({"MULTI"});
  for (const Key& key : keys) fetcher_->request_key(key.name);
  server_.send({"ROLE"});
  server_.send({"EXEC"});
}

void KeyCopier::receive(std::span<Key> keys, ScratchDump& dump) {
  const auto check = [&](const resp::Reply& reply, const Key& key) {
    if (!reply.is_error()) return;
    if (reply.is_error("OOM")) fetcher_->check(reply, "DUMP", key.name);
    server_.fail_reply("to let the key be copied again", reply, "; that needs +multi +exec +dump +pttl +role",
                       {.db = key.db, .key = key.name});
  };
  check(server_.receive(), keys.front());
  for (const Key& key : keys) {
    for (std::size_t left = fetcher_->commands_per_key(); left > 0; --left) check(server_.receive(), key);
  }
  check(server_.receive(), keys.front());
  check(resp::read_reply_header(server_), keys.front());
  for (const Key& key : keys) fetcher_->copy_key(key.name, rdb::kValkeyVersion, dump.in_db(key.db));
  const resp::Reply role = server_.receive();
  check(role, keys.front());
  const std::optional<std::uint64_t> offset = offset_in_role(role);
  if (!offset) fail(ErrorKind::link, "{} has lost its own master", server_.name());
  is_replica_ = role[0].text != "master";
  for (Key& key : keys) key.offset = *offset;
}

command::KeyIndexes query_command_keys(net::Connection& server, const resp::Command& command) {
  if (command.size() == 1) return {};
  std::vector<std::string_view> words = {"COMMAND", "GETKEYS"};
  for (std::size_t index = 0; index < command.size(); ++index) words.emplace_back(command.view(index));
  server.send(words);
  const resp::Reply reply = server.receive();
  if (reply.is_error() && !reply.text.contains("no key arguments"))
    server.fail_reply("COMMAND GETKEYS", reply);
  command::KeyIndexes indexes;
  for (const resp::Reply& key : reply.items) {
    const auto from =
        words.begin() + 2 + static_cast<std::ptrdiff_t>(indexes.empty() ? 1 : indexes.back() + 1);
    const auto match = std::find(from, words.end(), key.text);
    if (match == words.end())
      fail(ErrorKind::unsupported, "the server names the key \"{}\" for it, which is not among its arguments",
           printable_key(key.text));
    indexes.push_back(static_cast<std::size_t>(match - words.begin() - 2));
  }
  return indexes;
}

}  // namespace rdbkit::source
