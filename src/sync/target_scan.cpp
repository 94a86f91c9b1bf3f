#include "target_scan.h"

#include <algorithm>

#include "rdbkit/rdb/types.h"
#include "rdbkit/resp/reader.h"
#include "rdbkit/target/preflight.h"

namespace rdbkit::sync {
namespace {

std::optional<rdb::Type> parse_type_reply(std::string_view name) {
  if (name == "none") return std::nullopt;
  for (std::size_t index = 0; index < rdb::kTypeCount; ++index) {
    if (client_name_of(static_cast<rdb::Type>(index)) == name)
      return client_type(static_cast<rdb::Type>(index));
  }
  return rdb::Type::module;
}

// Only the first byte of a DUMP tells whether a hash has field TTLs, as in a snapshot. The rest is discarded.
void detect_field_ttls(std::uint64_t db, std::span<TargetKey> keys, target::Client& client) {
  client.select(db);
  client.retry([&] {
    std::vector<std::pair<TargetKey*, std::size_t>> sent;
    for (TargetKey& key : keys) {
      if (key.type != rdb::Type::hash) continue;
      sent.emplace_back(&key, client.servers().owner_of(key.name));
      client.at(sent.back().second).send({"DUMP", key.name});
    }
    for (const auto& [key, server_index] : sent) {
      net::Connection& server = client.at(server_index);
      const resp::Reply header = resp::read_reply_header(server);
      if (header.is_error()) server.fail_reply("DUMP", header);
      if (header.kind != resp::Reply::Kind::bulk) continue;
      const std::uint8_t type_byte = byte_at(server.peek(1));
      server.skip(static_cast<std::uint64_t>(header.number) + 2);
      // Valkey's type with field TTLs has a number that Redis uses for the same purpose.
      const auto encoding = rdb::encodings_of(rdb::Family::redis)[type_byte];
      if (encoding && info_of(*encoding).type == rdb::Type::ttlhash) key->type = rdb::Type::ttlhash;
    }
  });
  client.select(0);
}

}  // namespace

void scan_target(filter::KeyScope& scope, target::Client& client, const KeyPageHandler& handler) {
  const auto scan = [&](std::size_t master, std::uint64_t db) {
    std::string cursor = "0";
    do {
      client.select(db);
      resp::Reply page = client.require(master, {"SCAN", cursor, "COUNT", "2000"});
      client.select(0);
      if (page.items.size() != 2) client.at(master).fail_reply("SCAN", page);
      std::vector<TargetKey> keys;
      for (resp::Reply& key : page.items[1].items) {
        if (scope.covers_target_key({db, key.text})) keys.push_back({std::move(key.text)});
      }
      if (!keys.empty()) handler(db, keys);
      cursor = page[0].text;
    } while (cursor != "0");
  };
  for (const std::size_t master : client.servers().masters()) {
    client.select(0);
    for (const auto& [db, key_count] : keyspace_of(master, client)) {
      if (scope.covers_target_db(db)) scan(master, db);
    }
  }
}

std::vector<resp::Reply> query_keys(std::string_view command_name, std::uint64_t db,
                                    std::span<const TargetKey> keys, target::Client& client) {
  std::vector<target::Client::Request> requests;
  requests.reserve(keys.size());
  for (const TargetKey& key : keys)
    requests.push_back({slot_of(key.name), {std::string(command_name), key.name}});
  client.select(db);
  std::vector<resp::Reply> replies = client.require_all(requests);
  client.select(0);
  return replies;
}

void read_key_content(const filter::KeyScope& scope, std::span<const filter::KeyScope> other_scopes,
                      std::uint64_t db, std::span<TargetKey> keys, target::Client& client) {
  const auto is_needed = [&](const auto& needs) {
    return needs(scope) || std::ranges::any_of(other_scopes, needs);
  };
  if (!is_needed([](const filter::KeyScope& any) { return any.rules().judges_content(); })) return;
  for (std::size_t index = 0; const resp::Reply& reply : query_keys("TYPE", db, keys, client))
    keys[index++].type = parse_type_reply(reply.text);
  if (is_needed([](const filter::KeyScope& any) { return any.rules().drop_expiring; })) {
    for (std::size_t index = 0; const resp::Reply& reply : query_keys("PTTL", db, keys, client))
      keys[index++].has_ttl = reply.number >= 0;
  }
  if (is_needed([](const filter::KeyScope& any) {
        return any.covers_content(rdb::Type::hash, false) != any.covers_content(rdb::Type::ttlhash, false);
      }))
    detect_field_ttls(db, keys, client);
}

bool is_covered_by_any(std::span<filter::KeyScope> scopes, std::uint64_t db, const TargetKey& key) {
  return std::ranges::any_of(scopes, [&](filter::KeyScope& scope) {
    return scope.covers_target_key({db, key.name}) && key.has_covered_content(scope);
  });
}

}  // namespace rdbkit::sync
