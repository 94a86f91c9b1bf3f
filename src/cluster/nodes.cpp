// A line is `id address flags master ping pong epoch link slot...`. The address has grown over the years:
//
//   ip:port    ip:port@bus    ip:port@bus,hostname    ip:port@bus,hostname,tls-port=0,shard-id=...

#include "rdbkit/cluster/nodes.h"

#include <algorithm>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::cluster {
namespace {

bool read_address(std::string_view text, Node& node) {
  const std::size_t comma = std::min(text.size(), text.find(','));
  const std::string_view address = text.substr(0, std::min(comma, text.find('@')));
  // An IPv6 address has no brackets here.
  const std::size_t colon = address.rfind(':');
  const auto port = parse_number<std::uint16_t>(address.substr(colon + 1));
  if (colon == std::string_view::npos || !port) return false;
  node.address = {std::string(address.substr(0, colon)), *port};
  const std::string_view rest = text.substr(std::min(text.size(), comma + 1));
  const std::string_view hostname = rest.substr(0, rest.find(','));
  if (!hostname.contains('=')) node.hostname = hostname;
  return true;
}

// `[7->-id]` is migrating and `[7-<-id]` importing; neither says who owns the slot.
bool read_slots(std::string_view text, Node& node) {
  if (!text.starts_with('[')) return add_slot_range(text, node.slots);
  return add_slot_range(text.substr(1, text.find('-') - 1), node.moving_slots);
}

// Returns what is wrong with the line, or nothing.
std::string read_node(const std::vector<std::string_view>& words, Node& node) {
  constexpr std::size_t kFixedWords = 8;
  if (words.size() < kFixedWords)
    return fmt::format("a line of nodes.conf needs {} fields, not {}", kFixedWords, words.size());
  node.id = words[0];
  // The id becomes a file's name.
  if (lower_case(node.id).find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz_-") != std::string::npos) {
    return fmt::format("\"{}\" is not a node id", words[0]);
  }
  if (!read_address(words[1], node)) return fmt::format("\"{}\" is not an address", words[1]);
  const std::string flags = lower_case(words[2]);
  for (const std::string_view flag : split(flags, ",")) {
    node.is_myself = node.is_myself || flag == "myself";
    node.is_master = node.is_master || flag == "master";
    node.is_unusable =
        node.is_unusable || flag == "fail" || flag == "fail?" || flag == "noaddr" || flag == "handshake";
  }
  node.master_id = words[3];
  node.epoch = parse_number<std::uint64_t>(words[6]).value_or(0);
  for (std::size_t index = kFixedWords; index < words.size(); ++index) {
    if (!read_slots(words[index], node))
      return fmt::format("\"{}\" is not a slot or a range within 0-16383", words[index]);
  }
  return "";
}

}  // namespace

std::vector<Node> parse_nodes(std::string_view text, std::string_view name) {
  std::vector<Node> nodes;
  std::size_t number = 0;
  for (const std::string_view line : lines_of(text)) {
    ++number;
    const std::vector<std::string_view> words = split(line, " \t");
    if (words.empty() || words.front() == "vars" || words.front().starts_with('#')) continue;
    const std::string problem = read_node(words, nodes.emplace_back());
    if (!problem.empty()) fail(ErrorKind::config, "{}:{}: {}", name, number, problem);
  }
  if (nodes.empty()) fail(ErrorKind::config, "{} lists no node", name);
  return nodes;
}

std::vector<Shard> shards_of(const std::vector<Node>& nodes, std::string_view name) {
  std::vector<Shard> shards;
  SlotSet covered;
  SlotSet failed;
  for (const Node& node : nodes) {
    if (node.is_unusable) failed |= node.slots;
    if (!node.is_master || node.is_unusable) continue;
    if (const SlotSet twice = covered & node.slots; twice.any()) {
      fail(ErrorKind::config, "{}: two masters claim {}; repair that with redis-cli --cluster fix", name,
           describe_slots(twice));
    }
    if (std::ranges::count(shards, node.id, &Shard::name) > 0)
      fail(ErrorKind::config, "{}: node {} is listed twice", name, node.id);
    covered |= node.slots;
    shards.push_back({node.id, node.slots});
  }
  if (!covered.all()) {
    fail(ErrorKind::config, "{}: no master covers {}; {}", name, describe_slots(~covered),
         (failed & ~covered).any() ? "their master is marked as failed, so wait for the failover or repair it"
                                   : "assign them, for example with redis-cli --cluster fix");
  }
  return shards;
}

std::vector<Shard> equal_shards(unsigned count) {
  const auto start_of = [&](unsigned shard) { return (2 * shard * kSlotCount + count) / (2 * count); };
  std::vector<Shard> shards(count);
  for (unsigned shard = 0; shard < count; ++shard) {
    shards[shard].name = fmt::format("slots-{:05}-{:05}", start_of(shard), start_of(shard + 1) - 1);
    for (unsigned slot = start_of(shard); slot < start_of(shard + 1); ++slot) shards[shard].slots.set(slot);
  }
  return shards;
}

}  // namespace rdbkit::cluster
