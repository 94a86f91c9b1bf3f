#include "rdbkit/target/preflight.h"

#include "rdbkit/base/text.h"
#include "rdbkit/net/probes.h"
#include "rdbkit/target/evictions.h"

namespace rdbkit::target {
namespace {

using rdb::Type;
using resp::Reply;
using Words = std::vector<std::string_view>;

// One of the commands that a key of this type needs.
Words command_for(Type type, std::string_view key, bool restores) {
  if (restores) return {"RESTORE", key, "0", ""};
  switch (type) {
    case Type::string:
      return {"SET", key, ""};
    case Type::list:
      return {"RPUSH", key, ""};
    case Type::set:
      return {"SADD", key, ""};
    case Type::sortedset:
      return {"ZADD", key, "0", ""};
    case Type::stream:
      return {"XADD", key, "*", "", ""};
    case Type::hash:
    case Type::ttlhash:
      return {"HMSET", key, "", ""};
    default:
      return {"DEL", key};
  }
}

void check_permissions(const Inventory& inventory, const Abilities& abilities, Client& client) {
  if (!abilities.has_transactions) return;
  const auto check = [&](std::size_t master, const Words& words, const Place& place) {
    const Reply reply = try_out(client.at(master), words);
    if (reply.is_error() && !is_temporary(reply))
      client.at(master).fail_reply(words.front(), reply, "", place);
  };
  for (const auto& [type, key] : inventory.samples) {
    const std::size_t master = client.servers().owner_of(key);
    check(master, command_for(type, key, abilities.has_restore), {.key = key});
  }
  for (const std::size_t master : client.servers().masters()) {
    if (!inventory.libraries.empty()) check(master, {"FUNCTION", "LOAD", ""}, {});
  }
}

void check_memory(const Inventory& inventory, Client& client) {
  // Settings and table sizes may differ from the model's, and a doubtful case is left to the watch on
  // evictions.
  constexpr double kLeastShare = 0.8;
  const Settings& settings = client.servers().settings();
  for (const auto& [master, bytes] : inventory.bytes) {
    const std::string info = client.servers().first_info(master);
    const auto number = [&](std::string_view field) { return net::info_number(info, field); };
    const std::uint64_t limit = number("maxmemory");
    const bool evicts = net::info_field(info, "maxmemory_policy") != "noeviction";
    if (bytes == 0 || limit == 0 || (evicts && settings.allow_loss)) continue;
    // Keys that are replaced, skipped or evicted do not take memory beside the job's keys.
    const bool may_reuse_memory =
        (settings.on_existing_key != OnExisting::fail || (evicts && settings.tolerates_other_evictions)) &&
        !keyspace_of(master, client).empty();
    const std::uint64_t used =
        may_reuse_memory ? 0 : number("used_memory") - number("mem_not_counted_for_evict");
    if (static_cast<double>(used) + kLeastShare * static_cast<double>(bytes) <= static_cast<double>(limit))
      continue;
    fail(ErrorKind::refused, "{} lacks memory: the keys need about {}, and its maxmemory of {} leaves {}{}",
         client.at(master).name(), byte_size(bytes), byte_size(limit),
         byte_size(limit - std::min(limit, used)), evicts ? "; --allow-loss lets it evict keys" : "");
  }
}

std::map<std::uint64_t, std::uint64_t> probe_keyspace(net::Connection& server) {
  std::map<std::uint64_t, std::uint64_t> sizes;
  for (const std::uint64_t db : net::probe_databases(server).dbs) {
    if (db != 0) server.require({"SELECT", std::to_string(db)});
    const Reply size = server.ask({"DBSIZE"});
    if (size.is_error() || size.number > 0)
      sizes[db] = size.is_error() ? kUnknownKeyCount : static_cast<std::uint64_t>(size.number);
  }
  return sizes;
}

}  // namespace

void check_database(std::uint64_t db, std::string_view key, Client& client) {
  for (const std::size_t master : db == 0 ? std::vector<std::size_t>() : client.servers().masters()) {
    if (const Reply reply = client.call(master, {"SELECT", std::to_string(db)}); reply.is_error()) {
      client.at(master).fail_reply(fmt::format("database {}", db), reply,
                                   "; leave it out with -d, or move it with --map-db, such as --map-db '*=0'",
                                   key.empty() ? Place() : Place{.db = db, .key = key});
    }
    client.require(master, {"SELECT", "0"});
  }
}

void report_clock_skew(const std::string& source_name, std::int64_t source_lead_ms, const Servers& servers) {
  const std::int64_t skew_ms = servers.get_min_clock_lead_ms().value_or(source_lead_ms) - source_lead_ms;
  if (std::abs(skew_ms) <= kDeadlineToleranceMs) return;
  servers.settings().warn(fmt::format(
      "clock skew: the target's clock is {} s {} the clock of {}; expiry times are copied as absolute times",
      (std::abs(skew_ms) + 500) / 1000, skew_ms > 0 ? "ahead of" : "behind", source_name));
}

void check_target(const Inventory& inventory, const Abilities& abilities, Client& client) {
  for (const auto& [index, dump] : inventory.dumps) {
    if (dump.server_clock) report_clock_skew(dump.name, dump.server_clock->lead_ms, client.servers());
  }
  if (!inventory.dbs.empty())
    check_database(inventory.dbs.rbegin()->first, inventory.dbs.rbegin()->second, client);
  client.retry([&] { check_permissions(inventory, abilities, client); });
  check_memory(inventory, client);
  check_loss_detection(client);
}

void check_loss_detection(Client& client) {
  const Settings& settings = client.servers().settings();
  if (settings.allow_loss || settings.is_verified) return;
  for (const std::size_t master : client.servers().masters()) {
    if (!client.servers().first_info(master).empty()) continue;
    client.retry([&] {
      const auto server = client.servers().connect(master, client.stop());
      if (!is_unavailable(server->ask({"EXISTS", "rdbkit:probe"}))) return;
      fail(ErrorKind::refused,
           "{} refuses both INFO and EXISTS, so its evictions and restarts cannot be seen; allow +info or "
           "+exists, or "
           "give --allow-loss",
           server->name());
    });
  }
}

std::map<std::uint64_t, std::uint64_t> keyspace_of(std::size_t server, Client& client) {
  std::map<std::uint64_t, std::uint64_t> sizes;
  if (client.servers().first_info(server).empty()) {
    client.retry([&] { sizes = probe_keyspace(*client.servers().connect(server, client.stop())); });
    return sizes;
  }
  const Reply info = client.require(server, {"INFO", "keyspace"});
  for (const auto& [db, tables] : net::keyspace_in(info.text)) sizes[db] = tables.keys;
  return sizes;
}

std::uint64_t key_count(Client& client) {
  std::uint64_t count = 0;
  for (const std::size_t master : client.servers().masters()) {
    for (const auto& [db, size] : keyspace_of(master, client)) count += size;
  }
  return count;
}

}  // namespace rdbkit::target
