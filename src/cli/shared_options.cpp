#include "rdbkit/cli/shared_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::cli {
namespace {

using Takes = Option::Takes;
using rdb::Type;

std::vector<Type> parse_types(std::span<const std::string> names) {
  std::vector<Type> types;
  bool all = false;
  for (const std::string& given : names) {
    const std::string name = lower_case(given);
    all = all || name == "all";
    if (name == "all") continue;
    const auto* match = std::ranges::find(rdb::kTypeNames, name == "zset" ? "sortedset" : name);
    if (match == rdb::kTypeNames.end()) {
      fail_value("type", given, fmt::format("one of {}, all", fmt::join(rdb::kTypeNames, ", ")));
    }
    const auto type = static_cast<Type>(match - rdb::kTypeNames.begin());
    types.push_back(type);
    if (type == Type::hash) types.push_back(Type::ttlhash);
    if (type == Type::module) types.push_back(Type::vectorset);
  }
  return all ? std::vector<Type>() : types;
}

SlotSet parse_slots(std::span<const std::string> ranges) {
  SlotSet slots;
  for (const std::string& range : ranges) {
    if (!add_slot_range(range, slots)) fail_value("slots", range, "a slot or a range within 0-16383");
  }
  return slots;
}

filter::Rules::Deadline parse_deadline(const std::optional<std::string>& given) {
  if (!given) return filter::Rules::Deadline::none;
  const std::string word = lower_case(*given);
  if (word == "dump") return filter::Rules::Deadline::dump;
  // The parser gives "true" for an option without its value.
  if (word != "now" && word != "true") fail_value("drop-expired", *given, "now or dump");
  return filter::Rules::Deadline::now;
}

// Splits each at its first `=`. Two rules for the same thing would leave the outcome to their order.
std::map<std::string, std::string> parse_mappings(const Arguments& arguments, std::string_view option,
                                                  std::string_view form) {
  std::map<std::string, std::string> mappings;
  for (const std::string& mapping : arguments.values(option)) {
    const std::size_t equals = mapping.find('=');
    if (equals == std::string::npos) fail_value(option, mapping, form);
    const auto [entry, added] = mappings.emplace(mapping.substr(0, equals), mapping.substr(equals + 1));
    if (!added) fail(ErrorKind::usage, "--{} has two rules for \"{}\"", option, entry->first);
  }
  return mappings;
}

}  // namespace

std::uint64_t parse_db(std::string_view option, std::string_view text) {
  const auto db = parse_number<std::int32_t>(text);
  if (!db || *db < 0) fail_value(option, text, "a database number");
  return static_cast<std::uint64_t>(*db);
}

OptionGroup filter_options() {
  static constexpr auto kOptions = std::to_array<Option>({
      {"db", 'd', Takes::list, "N", "keep these databases", true},
      {"type", 't', Takes::list, "TYPE",
       "keep these types: string, list, set, sortedset, hash, ttlhash, stream, array, module, vectorset, all",
       true},
      {"key", 'k', Takes::list, "REGEX", "keep the keys that match as a whole, such as 'user:.*'", true},
      {"exclude", 0, Takes::list, "REGEX", "drop the keys that match as a whole", true},
      {"slots", 0, Takes::list, "A-B", "keep the keys of these cluster slots"},
      {"ignore-ttl", 'i', Takes::nothing, "", "drop every key that has an expiry"},
      {"drop-expired", 0, Takes::optional_value, "now|dump",
       "drop the keys that are due now, or were when the dump was made"},
      {"rename-prefix", 0, Takes::list, "OLD=NEW",
       "after filtering, replace the longest prefix that fits; OLD may be empty"},
      {"map-db", 0, Takes::list, "FROM=TO", "after filtering, move keys to another database; FROM may be *"},
  });
  return {"Filters", kOptions};
}

filter::Rules filter_rules(const Arguments& arguments, std::int64_t now_ms) {
  filter::Rules rules;
  for (const std::string& db : arguments.values("db")) rules.dbs.push_back(parse_db("db", db));
  rules.types = parse_types(arguments.values("type"));
  std::ranges::copy(arguments.values("key"), std::back_inserter(rules.patterns));
  std::ranges::copy(arguments.values("exclude"), std::back_inserter(rules.excluded_patterns));
  if (arguments.has("slots")) rules.slots = parse_slots(arguments.values("slots"));
  rules.drop_expiring = arguments.has("ignore-ttl");
  rules.drop_expired = parse_deadline(arguments.value("drop-expired"));
  rules.now_ms = now_ms;
  for (const auto& [from, to] : parse_mappings(arguments, "rename-prefix", "OLD=NEW"))
    rules.prefixes.push_back({from, to});
  for (const auto& [from, to] : parse_mappings(arguments, "map-db", "FROM=TO")) {
    if (from == "*") {
      rules.other_dbs_to = parse_db("map-db", to);
    } else {
      rules.db_map[parse_db("map-db", from)] = parse_db("map-db", to);
    }
  }
  return rules;
}

flow::OnDuplicate duplicate_policy(const Arguments& arguments) {
  return static_cast<flow::OnDuplicate>(arguments.choice("on-duplicate", {"fail", "first", "last"}));
}

OptionGroup conversion_options() {
  static constexpr auto kOptions = std::to_array<Option>({
      {"for", 0, Takes::value, "SERVER",
       "write what this server loads: redis-6.2, redis-7.4, valkey-9.1 and so on", true},
      {"allow-loss", 0, Takes::nothing, "", "go on without what that server cannot hold, and count it"},
      {"keep-modules", 0, Takes::nothing, "",
       "that server has the modules that wrote the dump, so copy their data"},
  });
  return {"Conversion", kOptions};
}

std::optional<rdb::TargetChoice> server_choice(const Arguments& arguments) {
  const std::optional<std::string> server = arguments.value("for");
  if (!server) return std::nullopt;
  rdb::Dialect dialect = rdb::Dialect::of_server(*server);
  dialect.has_modules = arguments.has("keep-modules");
  return rdb::TargetChoice(std::move(dialect), false);
}

rdb::TargetChoice target_choice(const Arguments& arguments, const Conf& conf) {
  if (const auto named = server_choice(arguments)) return *named;
  const std::int64_t version = conf.number("dump_rdb_version", -1, -1);
  if (version == -1) return {};
  const auto dialect = rdb::Dialect::of_version(static_cast<int>(std::min<std::int64_t>(version, INT_MAX)));
  if (!dialect) conf.reject("dump_rdb_version", "-1, a version from 6 to 14, or Valkey's 80");
  return {*dialect, true};
}

}  // namespace rdbkit::cli
