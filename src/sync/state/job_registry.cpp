#include "job_registry.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "job_keys.h"
#include "rdbkit/target/refusal.h"
#include "stored_fields.h"

namespace rdbkit::sync {
namespace {

void store_rules(const filter::Rules& rules, StoredFields& fields) {
  std::vector<std::string> types;
  std::vector<std::string> prefixes;
  std::string db_map;
  types.reserve(rules.types.size());
  for (const rdb::Type type : rules.types) types.emplace_back(name_of(type));
  for (const auto& [from, to] : rules.prefixes) prefixes.append_range(std::array{from, to});
  for (const auto& [from, to] : rules.db_map) db_map += fmt::format("{} {} ", from, to);
  fields.set("dbs", fmt::to_string(fmt::join(rules.dbs, " ")));
  fields.set("types", encode_list(types));
  fields.set("patterns", encode_list(rules.patterns));
  fields.set("excluded", encode_list(rules.excluded_patterns));
  if (rules.slots) fields.set("slots", encode_slots(*rules.slots));
  fields.set("drop_expiring", rules.drop_expiring);
  fields.set("prefixes", encode_list(prefixes));
  fields.set("db_map", db_map);
  if (rules.other_dbs_to) fields.set("other_dbs_to", *rules.other_dbs_to);
}

filter::Rules load_rules(const StoredFields& fields) {
  filter::Rules rules;
  rules.dbs = decode_numbers<std::uint64_t>(fields.get_text("dbs"));
  for (const std::string& name : decode_list(fields.get_text("types"))) {
    const auto* const type = std::ranges::find(rdb::kTypeNames, name);
    if (type != rdb::kTypeNames.end())
      rules.types.push_back(static_cast<rdb::Type>(type - rdb::kTypeNames.begin()));
  }
  rules.patterns = decode_list(fields.get_text("patterns"));
  rules.excluded_patterns = decode_list(fields.get_text("excluded"));
  if (const SlotSet slots = decode_slots(fields.get_text("slots")); slots.any()) rules.slots = slots;
  rules.drops_internal_keys = true;
  rules.drop_expiring = fields.get_flag("drop_expiring");
  const std::vector<std::string> prefixes = decode_list(fields.get_text("prefixes"));
  for (std::size_t index = 0; index + 1 < prefixes.size(); index += 2)
    rules.prefixes.push_back({prefixes[index], prefixes[index + 1]});
  const auto db_map = decode_numbers<std::uint64_t>(fields.get_text("db_map"));
  for (std::size_t index = 0; index + 1 < db_map.size(); index += 2)
    rules.db_map[db_map[index]] = db_map[index + 1];
  if (!fields.get_text("other_dbs_to").empty()) rules.other_dbs_to = fields.get_number("other_dbs_to");
  return rules;
}

// Returns false if the value is no longer `expected`, or the server is not ready.
bool replace_registry(net::Connection& server, const std::string& expected, const std::string& value) {
  const auto is_accepted = [&](const resp::Reply& reply) {
    if (reply.is_error() && !target::is_temporary(reply) && !reply.is_error("EXECABORT"))
      server.fail_reply("the list of its jobs", reply);
    return !reply.is_error();
  };
  const bool is_watched = is_accepted(server.call({"WATCH", JobKeys::kRegistry}));
  const bool is_unchanged = is_watched && server.call({"GET", JobKeys::kRegistry}).text == expected;
  server.require({"MULTI"});
  if (is_unchanged) {
    static_cast<void>(is_accepted(value.empty() ? server.call({"DEL", JobKeys::kRegistry})
                                                : server.call({"SET", JobKeys::kRegistry, value})));
  }
  const resp::Reply results = server.call({"EXEC"});
  return is_accepted(results) && !results.items.empty();
}

}  // namespace

std::string encode_registry(const Registry& jobs) {
  std::vector<std::string> entries;
  for (const RegisteredJob& job : jobs) {
    StoredFields fields;
    fields.set("id", job.id);
    fields.set("uid", job.uid);
    fields.set("finished", job.is_finished);
    fields.set("upstream", encode_list(std::ranges::to<std::vector>(job.upstream_ids)));
    store_rules(job.rules, fields);
    entries.push_back(fields.encode());
  }
  return encode_list(entries);
}

Registry decode_registry(std::string_view stored) {
  Registry jobs;
  for (const std::string& entry : decode_list(stored)) {
    const StoredFields fields(decode_list(entry));
    jobs.push_back({fields.get_text("id"), fields.get_text("uid"), fields.get_flag("finished"),
                    load_rules(fields), std::ranges::to<std::set>(decode_list(fields.get_text("upstream")))});
  }
  return jobs;
}

std::string read_registry(target::Client& client) {
  return client.require_for_key({"GET", std::string(JobKeys::kRegistry)}).text;
}

std::string update_registry(target::Client& client, const std::function<void(Registry&)>& edit) {
  for (target::Backoff backoff(client.servers().settings().uri.link.read_timeout);;) {
    const std::string stored = read_registry(client);
    Registry jobs = decode_registry(stored);
    edit(jobs);
    std::string edited = encode_registry(jobs);
    bool is_stored = edited == stored;
    client.retry([&] {
      is_stored = is_stored ||
                  replace_registry(client.at(client.servers().owner_of(JobKeys::kRegistry)), stored, edited);
    });
    if (is_stored) return edited;
    if (!backoff.pause(client.stop()))
      fail(ErrorKind::link, "timed out updating {} on the target", JobKeys::kRegistry);
  }
}

}  // namespace rdbkit::sync
