#include "rdbkit/filter/key_scope.h"

#include <algorithm>
#include <utility>

#include "rdbkit/base/error.h"

namespace rdbkit::filter {

bool is_internal_key(std::string_view key) {
  constexpr std::string_view kJobPrefix = "rdbkit:sync:";
  constexpr std::size_t kJobIdSize = 16;
  if (!key.starts_with(kJobPrefix)) return key.starts_with("rdbkit:staging:{");
  key.remove_prefix(kJobPrefix.size());
  return key == "jobs" || (key.find_first_not_of("0123456789abcdef") == kJobIdSize && key[kJobIdSize] == ':');
}

KeyScope::KeyScope(Rules rules)
    : rules_(std::move(rules)), included_(rules_.patterns), excluded_(rules_.excluded_patterns) {
  std::ranges::stable_sort(rules_.prefixes, std::greater(),
                           [](const auto& rule) { return rule.from.size(); });
  for (const rdb::Type type : rules_.types) types_.set(std::to_underlying(type));
  if (rules_.types.empty()) types_.set();
}

void KeyScope::add_skip_predicate(SkipPredicate is_skipped) {
  is_skipped_ = [first = std::move(is_skipped_), second = std::move(is_skipped)](KeyName source,
                                                                                 KeyName target) {
    return (first && first(source, target)) || second(source, target);
  };
}

KeyScope KeyScope::without_content_filters() const {
  KeyScope scope = *this;
  scope.types_.set();
  scope.rules_.types.clear();
  scope.rules_.drop_expiring = false;
  scope.rules_.drop_expired = Rules::Deadline::none;
  return scope;
}

bool KeyScope::covers_db(std::uint64_t source_db) const {
  return rules_.dbs.empty() || std::ranges::contains(rules_.dbs, source_db);
}

std::uint64_t KeyScope::map_db(std::uint64_t source_db) const {
  const auto mapped = rules_.db_map.find(source_db);
  return mapped != rules_.db_map.end() ? mapped->second : rules_.other_dbs_to.value_or(source_db);
}

bool KeyScope::matches_patterns(PaddedView name) {
  return (included_.empty() || included_.match(name)) && (excluded_.empty() || !excluded_.match(name));
}

bool KeyScope::covers_name(PaddedView key) {
  if (rules_.drops_internal_keys && is_internal_key(key)) return false;
  return (!rules_.slots || (*rules_.slots)[slot_of(key)]) && matches_patterns(key);
}

PaddedView KeyScope::rename_key(PaddedView key, Arena& arena) const {
  for (const Rules::Rename& prefix : rules_.prefixes) {
    if (key.starts_with(prefix.from)) return arena.store(prefix.to, key.substr(prefix.from.size()));
  }
  return key;
}

std::optional<PaddedView> KeyScope::map_key(std::uint64_t source_db, PaddedView key, Arena& arena) {
  if (!covers_db(source_db) || !covers_name(key)) return std::nullopt;
  const PaddedView name = rename_key(key, arena);
  if (is_skipped_ && is_skipped_({source_db, key}, {map_db(source_db), name})) return std::nullopt;
  return name;
}

Coverage KeyScope::classify_type(std::optional<rdb::Type> type) const {
  if (!rules_.judges_content()) return Coverage::covered;
  if (!type) return Coverage::unknown;
  // A command on a hash does not show whether any of its fields has a TTL.
  const bool is_hash = client_type(*type) == rdb::Type::hash;
  const bool covers_first = types_[std::to_underlying(is_hash ? rdb::Type::hash : *type)];
  const bool covers_second = types_[std::to_underlying(is_hash ? rdb::Type::ttlhash : *type)];
  if (!covers_first && !covers_second) return Coverage::excluded;
  const bool depends_on_ttl = rules_.drop_expiring || rules_.drop_expired != Rules::Deadline::none;
  return covers_first && covers_second && !depends_on_ttl ? Coverage::covered : Coverage::unknown;
}

bool KeyScope::covers_content(rdb::Type type, bool has_ttl) const {
  return types_[std::to_underlying(type)] && !(rules_.drop_expiring && has_ttl);
}

bool KeyScope::covers_target_db(std::uint64_t target_db) const {
  const auto maps_there = [&](std::uint64_t db) { return covers_db(db) && map_db(db) == target_db; };
  return (rules_.dbs.empty() && rules_.other_dbs_to == target_db) || maps_there(target_db) ||
         std::ranges::any_of(rules_.dbs, maps_there) ||
         std::ranges::any_of(rules_.db_map, [&](const auto& mapping) { return maps_there(mapping.first); });
}

bool KeyScope::covers_target_key(KeyName target) {
  if (!covers_target_db(target.db)) return false;
  return rules_.prefixes.empty() ? covers_name(Buffer(target.key).view())
                                 : !find_source_keys(target.key).empty();
}

std::vector<std::string> KeyScope::find_source_keys(std::string_view target_key) {
  std::vector<std::string> names;
  const auto add_if_covered = [&](std::string_view prefix, std::string_view rest) {
    Buffer name(prefix);
    name.append(rest);
    Arena arena;
    if (covers_name(name.view()) && rename_key(name.view(), arena) == target_key &&
        !std::ranges::contains(names, std::string_view(name.view())))
      names.emplace_back(name.view());
  };
  for (const Rules::Rename& prefix : rules_.prefixes) {
    if (target_key.starts_with(prefix.to)) add_if_covered(prefix.from, target_key.substr(prefix.to.size()));
  }
  add_if_covered("", target_key);
  return names;
}

bool KeyScope::is_primary_name(std::string_view source_key, std::string_view target_key) {
  const auto rename_count = std::ranges::count_if(
      rules_.prefixes, [&](const Rules::Rename& prefix) { return target_key.starts_with(prefix.to); });
  if (rename_count == 0 || (rename_count == 1 && source_key != target_key)) [[likely]]
    return true;
  const std::vector<std::string> names = find_source_keys(target_key);
  return names.empty() || names.front() == source_key;
}

std::int64_t KeyScope::get_expiry_cutoff_ms(const rdb::DumpInfo& source) const {
  if (rules_.drop_expired == Rules::Deadline::now) return source.get_reference_time_ms(rules_.now_ms);
  if (!source.created_at_ms)
    fail(ErrorKind::unsupported, "the dump does not say when it was made, which --drop-expired=dump needs");
  return *source.created_at_ms;
}

std::optional<flow::Fate> KeyScope::filter_content(const rdb::Record& key,
                                                   const rdb::DumpInfo& source) const {
  if (!covers_content(key.type, key.expires())) return flow::Fate::filtered;
  const bool is_expired =
      rules_.drop_expired != Rules::Deadline::none && key.is_due(get_expiry_cutoff_ms(source));
  return is_expired ? std::optional(flow::Fate::expired) : std::nullopt;
}

std::optional<flow::Fate> KeyScope::judge(const rdb::Record& key, const rdb::DumpInfo& source) {
  if (!covers_content(key.type, key.expires()) || !covers_db(key.db) || !covers_name(key.key))
    return flow::Fate::filtered;
  if (rules_.drop_expired != Rules::Deadline::none) [[unlikely]] {
    if (const auto fate = filter_content(key, source)) return fate;
  }
  if (!is_skipped_) [[likely]]
    return std::nullopt;
  Arena arena;
  return map_key(key.db, key.key, arena) ? std::nullopt : std::optional(flow::Fate::skipped);
}

void KeyScope::rename(rdb::Record& record, Arena& arena) const {
  record.db = map_db(record.db);
  if (record.kind != rdb::Record::Kind::key) return;
  const PaddedView name = rename_key(record.key, arena);
  if (name.data() == record.key.data()) return;
  record.key = name;
  record.is_renamed = true;
}

std::unique_ptr<flow::Selector> make_selector(const Rules& rules) {
  const bool has_effect = rules.drops_keys() || rules.drops_internal_keys || rules.renames();
  return has_effect ? std::make_unique<KeyScope>(rules) : nullptr;
}

}  // namespace rdbkit::filter
