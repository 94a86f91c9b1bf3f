#include "rdbkit/source/shards.h"

#include <mutex>

#include "rdbkit/base/clock.h"
#include "rdbkit/cluster/single_shard.h"
#include "rdbkit/cluster/survey.h"
#include "rdbkit/net/locate.h"

namespace rdbkit::source {
namespace {

// All shards ask who their master is again and again, and each answer takes a query of most nodes.
class TopologyCache {
 public:
  explicit TopologyCache(net::Uri seeds) : seeds_(std::move(seeds)) {}

  [[nodiscard]] std::vector<cluster::Node> get_nodes(const Stop& stop) {
    constexpr std::int64_t kMaxAgeMs = 200;
    const std::lock_guard lock(mutex_);
    if (unix_time_ms() - fetched_at_ms_ > kMaxAgeMs) {
      nodes_ = cluster::fetch_nodes(seeds_, stop);
      fetched_at_ms_ = unix_time_ms();
    }
    return nodes_;
  }

 private:
  net::Uri seeds_;
  std::mutex mutex_;
  std::vector<cluster::Node> nodes_;
  std::int64_t fetched_at_ms_ = 0;
};

net::Endpoint locate_owner(const net::Uri& uri, const std::vector<cluster::Node>& nodes, unsigned slot,
                           const Stop& stop) {
  const auto master =
      std::ranges::find_if(nodes, [&](const cluster::Node& node) { return node.slots[slot]; });
  if (master == nodes.end()) fail(ErrorKind::link, "no master of the source cluster owns slot {}", slot);
  const auto replica = std::ranges::find_if(
      nodes, [&](const cluster::Node& node) { return node.master_id == master->id && !node.is_unusable; });
  return cluster::reach(uri.link.reads_from_replica && replica != nodes.end() ? *replica : *master, uri.link,
                        stop)
      ->endpoint();
}

}  // namespace

void fail_resharded(const SlotSet& slots) {
  fail(ErrorKind::no_resume,
       "the source cluster has moved {}, and the streams of two shards cannot be put in order",
       describe_slots(slots));
}

void Shard::check_slots(net::Connection& server) const {
  if (!slots) return;
  const cluster::Node now = cluster::master_of(server);
  if (now.slots.none() && !now.is_master) fail(ErrorKind::link, "{} is changing its role", server.name());
  if (const SlotSet moved = now.moving_slots | (now.slots ^ *slots); moved.any()) fail_resharded(moved);
}

std::vector<Shard> find_shards(const net::Uri& uri, const Stop& stop,
                               const std::function<void(const std::string&)>& warn) {
  std::ranges::for_each(uri.warnings, warn);
  std::vector<Shard> shards;
  if (uri.topology != net::Uri::Topology::cluster) {
    net::Connection server(net::locate_server(uri, stop), uri.link, stop);
    const bool is_watched = uri.topology == net::Uri::Topology::sentinel;
    shards.push_back({is_watched ? uri.master_name : server.name(), uri.link, is_watched,
                      [uri](const Stop& own) { return net::locate_server(uri, own); }});
    if (cluster::check_single_shard(server, uri.link, warn)) {
      shards.back().slots = std::make_shared<SlotSet>(cluster::master_of(server).slots);
    }
    return shards;
  }
  net::Uri seeds = uri;
  for (const cluster::Node& node : cluster::fetch_nodes(uri, stop)) {
    if (!node.is_unusable) seeds.endpoints.push_back(cluster::ways_to(node, uri.link).front());
  }
  const auto topology = std::make_shared<TopologyCache>(seeds);
  const cluster::Survey survey(uri, stop);
  for (const cluster::Survey::Member& member : survey.members()) {
    shards.push_back({fmt::format("the shard of {}", describe_slots(member.master.slots)), uri.link, true,
                      [uri, topology, slot = first_slot(member.master.slots)](const Stop& own) {
                        return locate_owner(uri, topology->get_nodes(own), slot, own);
                      },
                      std::make_shared<SlotSet>(member.master.slots)});
  }
  return shards;
}

std::optional<std::uint64_t> offset_in_role(const resp::Reply& role) {
  const resp::Reply& offset = role[role[0].text == "master" ? 1 : 4];
  if (offset.kind != resp::Reply::Kind::integer || offset.number < 0) return std::nullopt;
  return static_cast<std::uint64_t>(offset.number);
}

}  // namespace rdbkit::source
