#include "html_data.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <ranges>

#include "rdbkit/base/slot.h"

namespace rdbkit::format {
namespace {

using Json = nlohmann::json;

// For the prefixes, and again for the keys. With the limits below, that keeps the page under 2 MB.
constexpr std::size_t kListBytes = 700'000;
constexpr std::size_t kMostDatabases = 64;
constexpr std::size_t kMostSources = 16;

// No `</script>` or `<!--` may appear, and a `<` occurs only inside strings.
std::string embeddable(const Json& json) {
  std::string text;
  for (const char letter : json.dump()) letter == '<' ? text += "\\u003c" : text += letter;
  return text;
}

Json row(std::string_view name, const Totals& totals) {
  return {name, totals.keys, totals.bytes, totals.bytes_without_ttl};
}

Json band_rows(std::span<const Census::Band> bands, std::span<const Totals> totals) {
  Json rows = Json::array();
  for (std::size_t index = 0; index < bands.size(); ++index)
    rows.push_back(row(bands[index].name, totals[index]));
  return rows;
}

Json database_rows(const Census& census) {
  auto dbs = std::ranges::to<std::vector<std::pair<std::uint64_t, Totals>>>(census.dbs);
  std::ranges::stable_sort(dbs, std::greater(), [](const auto& db) { return db.second.bytes; });
  Json rows = Json::array();
  Totals rest;
  for (const auto& [db, totals] : dbs) {
    if (rows.size() < kMostDatabases) {
      rows.push_back(row(fmt::format("db {}", db), totals));
    } else {
      rest += totals;
    }
  }
  if (rest.keys > 0) rows.push_back(row(Prefixes::kOthers, rest));
  return rows;
}

void add_kinds(const Census& census, Json& data) {
  data["types"] = data["encodings"] = Json::array();
  for (std::size_t type = 0; type < rdb::kTypeCount; ++type) {
    Totals sum;
    std::map<std::string_view, Totals> by_name;
    for (std::size_t encoding = 0; encoding < rdb::kEncodings.size(); ++encoding) {
      const Totals& totals = census.encodings[type][encoding];
      sum += totals;
      if (totals.keys > 0) by_name[rdb::kEncodings[encoding].name] += totals;
    }
    if (sum.keys > 0) data["types"].push_back(row(rdb::kTypeNames[type], sum));
    for (const auto& [name, totals] : by_name)
      data["encodings"].push_back(row(fmt::format("{}: {}", rdb::kTypeNames[type], name), totals));
  }
}

Json slot_rows(const Census& census) {
  constexpr std::size_t kWidth = kSlotCount / Census::kSlotRanges;
  Json rows = Json::array();
  for (std::size_t index = 0; index < Census::kSlotRanges; ++index)
    rows.push_back(row(fmt::format("{}-{}", index * kWidth, (index + 1) * kWidth - 1), census.slots[index]));
  return rows;
}

// A node is its name, its totals, and the number of its parent, which precedes it. The root is 0, and not
// listed.
Json prefix_nodes(Prefixes& prefixes) {
  struct Node {
    std::size_t parent;
    std::string name;
    Totals totals;
  };
  constexpr std::size_t kNumbersBytes = 48;
  std::vector<Node> nodes(1);
  std::map<std::tuple<std::size_t, std::string_view, bool>, std::size_t> numbers;
  std::size_t spent_bytes = 0;
  // The largest rows come first. Once the page is full, the others count only towards the parents that it
  // has.
  for (const auto& [prefix, totals] : prefixes.finish()) {
    for (std::size_t parent = 0, offset = 0;;) {
      const auto next = prefixes.patterns().find_separator(prefix, offset);
      const bool is_leaf = next.begin == next.end;
      const std::string_view part = prefix.substr(offset, next.end - offset);
      auto known = numbers.find({parent, part, is_leaf});
      if (known == numbers.end()) {
        if (spent_bytes > kListBytes) break;
        known = numbers.emplace(std::tuple(parent, part, is_leaf), nodes.size()).first;
        nodes.push_back({parent, printable(part), {}});
        spent_bytes += kNumbersBytes + embeddable(nodes.back().name).size();
      }
      parent = known->second;
      nodes[parent].totals += totals;
      offset = next.end;
      if (is_leaf) break;
    }
  }
  Json rows = Json::array();
  for (const Node& node : std::span(nodes).subspan(1)) {
    rows.push_back(row(node.name, node.totals));
    rows.back().push_back(node.parent);
  }
  return rows;
}

Json key_rows(const LargestKeys& largest) {
  Json rows = Json::array();
  for (std::size_t spent_bytes = 0; const auto& [rank, key] : largest.ranking()) {
    Json cells = {{"key", printable(key.name)}, {"size", key.size_bytes},
                  {"type", name_of(key.type)},  {"encoding", info_of(key.encoding).name},
                  {"elements", key.elements},   {"db", key.db}};
    if (key.expire_at_ms) cells["expiry"] = *key.expire_at_ms;
    if (key.usage != rdb::Record::Usage::unknown)
      cells[key.usage == rdb::Record::Usage::frequency ? "frequency" : "idle"] = key.usage_value;
    spent_bytes += embeddable(cells).size();
    if (spent_bytes > kListBytes) break;
    rows.push_back(std::move(cells));
  }
  return rows;
}

}  // namespace

std::string page_data(PageFacts& facts, std::span<const std::string_view> servers) {
  const Census& census = facts.census;
  Json data = {{"models", std::ranges::to<std::vector>(servers)},
               {"sourceCount", facts.sources.size()},
               {"sources", Json::array()},
               {"databases", database_rows(census)},
               {"expiry", band_rows(Census::kExpiryBands, census.expiry)},
               {"idle", band_rows(Census::kIdleBands, census.idle)},
               {"frequency", band_rows(Census::kFrequencyBands, census.frequency)},
               {"slots", slot_rows(census)},
               {"prefixes", prefix_nodes(facts.prefixes)},
               {"keys", key_rows(facts.largest)},
               {"byUsage", key_rows(facts.by_usage)}};
  add_kinds(census, data);
  for (const auto& [index, source] : facts.sources) {
    if (data["sources"].size() == kMostSources) break;
    data["sources"].push_back(
        {printable(source.name), source.created_at_ms ? Json(*source.created_at_ms) : Json()});
  }
  return embeddable(data);
}

}  // namespace rdbkit::format
