#include "rdbkit/cluster/survey.h"

#include <algorithm>
#include <set>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/net/connection.h"
#include "rdbkit/net/locate.h"

namespace rdbkit::cluster {
namespace {

std::vector<Node> nodes_of(net::Connection& server) {
  std::vector<Node> nodes = parse_nodes(server.require({"CLUSTER", "NODES"}).text, server.name());
  for (Node& node : nodes) {
    if (!node.address.host.empty() || node.is_unusable) continue;
    node.address =
        node.is_myself ? server.endpoint() : net::Endpoint{server.endpoint().host, node.address.port};
  }
  return nodes;
}

std::int64_t replication_offset(net::Connection& server) {
  const auto offset = parse_number<std::int64_t>(server.info("replication", "master_repl_offset"));
  if (!offset)
    fail(ErrorKind::refused, "{} does not answer INFO replication, which readFrom=replica needs",
         server.name());
  return *offset;
}

// Waits until `replica` has reached `offset`. A replica that lags could lack a slot that its master has just
// taken over. One that is disconnected from its master cannot catch up, so it fails without a wait.
void wait_for_offset(net::Connection& replica, std::int64_t offset, const net::LinkSettings& link,
                     const Stop& stop) {
  using namespace std::chrono_literals;
  for (auto waited = 0ms;; waited += 20ms) {
    if (replica.info("replication", "master_link_status") == "down")
      fail(ErrorKind::link, "the replica {} is disconnected from its master", replica.name());
    if (replication_offset(replica) >= offset) return;
    if (waited > link.read_timeout && link.read_timeout > 0ms)
      fail(ErrorKind::link, "{} lags behind its master", replica.name());
    stop.sleep(20ms);
  }
}

net::Endpoint find_synced_replica(const std::vector<Node>& nodes, const Node& master, std::int64_t offset,
                                  const net::LinkSettings& link, const Stop& stop) {
  std::string causes;
  for (const Node& node : nodes) {
    if (node.master_id != master.id || node.is_unusable) continue;
    try {
      const auto replica = reach(node, link, stop);
      wait_for_offset(*replica, offset, link, stop);
      return replica->endpoint();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::link) throw;
      causes += fmt::format("; {}", error.what());
    }
  }
  fail(ErrorKind::link, "the master of {} has no replica that is in sync, which readFrom=replica asks for{}",
       describe_slots(master.slots), causes);
}

bool owns_slots(const std::vector<Node>& nodes, const std::string& id) {
  return std::ranges::any_of(nodes, [&](const Node& node) { return node.id == id && node.slots.any(); });
}

// Returns true if in `other` a node with a higher config epoch has replaced one of the masters of `current`.
bool has_later_failover(const std::vector<Node>& other, const std::vector<Node>& current) {
  for (const Node& promoted : other) {
    if (promoted.slots.none() || owns_slots(current, promoted.id)) continue;
    for (const Node& master : current) {
      if ((master.slots & promoted.slots).any() && master.epoch < promoted.epoch &&
          !owns_slots(other, master.id))
        return true;
    }
  }
  return false;
}

// A failover needs the votes of a majority of the masters, so any majority includes a master that knows of
// it.
class MajorityView {
 public:
  explicit MajorityView(std::vector<Node> nodes) : nodes_(std::move(nodes)) { record_response(nodes_); }

  [[nodiscard]] const std::vector<Node>& get_nodes() const { return nodes_; }
  [[nodiscard]] const std::string& get_last_error() const { return last_error_; }

  [[nodiscard]] bool has_majority() const {
    const auto master_count =
        std::ranges::count_if(nodes_, [](const Node& node) { return node.slots.any(); });
    const auto vote_count =
        std::ranges::count_if(responders_, [&](const std::string& id) { return owns_slots(nodes_, id); });
    return master_count == 0 || 2 * vote_count > master_count;
  }

  /// Queries each node at most once, until a majority of the masters have responded.
  void query_nodes(const net::LinkSettings& link, const Stop& stop) {
    std::set<std::string> queried = responders_;
    while (const std::optional<Node> node = select_next_node(queried)) {
      queried.insert(node->id);
      try {
        std::vector<Node> other = nodes_of(*reach(*node, link, stop));
        record_response(other);
        if (has_later_failover(other, nodes_)) nodes_ = std::move(other);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::interrupted) throw;
        last_error_ = error.what();
      }
    }
  }

 private:
  void record_response(const std::vector<Node>& nodes) {
    const auto self = std::ranges::find(nodes, true, &Node::is_myself);
    if (self != nodes.end()) responders_.insert(self->id);
  }

  // Healthy masters come first. A cluster of one shard has no other master, so its replicas are queried too.
  [[nodiscard]] std::optional<Node> select_next_node(const std::set<std::string>& queried) const {
    const bool has_one_shard = std::ranges::any_of(nodes_, [](const Node& node) { return node.slots.all(); });
    const bool is_confirmed = has_majority();
    const auto get_order = [](const Node& node) { return std::pair(node.is_unusable, node.slots.none()); };
    std::optional<Node> next;
    for (const Node& node : nodes_) {
      if (queried.contains(node.id) || node.address.port == 0) continue;
      if (is_confirmed && (!has_one_shard || responders_.size() > 1)) break;
      if (!next || get_order(node) < get_order(*next)) next = node;
    }
    return next;
  }

  std::vector<Node> nodes_;
  std::set<std::string> responders_;
  std::string last_error_;
};

void expect_none(const SlotSet& slots, std::string_view problem) {
  if (slots.any()) fail(ErrorKind::link, "cluster {}: {}", describe_slots(slots), problem);
}

}  // namespace

std::vector<net::Endpoint> ways_to(const Node& node, const net::LinkSettings& link) {
  std::vector<net::Endpoint> ways = {node.address};
  if (!node.hostname.empty()) ways.insert(ways.begin(), {node.hostname, node.address.port});
  for (const net::Endpoint& way : ways) {
    if (const auto mapped = link.mapped(way)) return {*mapped};
  }
  return ways;
}

std::unique_ptr<net::Connection> reach(const Node& node, const net::LinkSettings& link, const Stop& stop) {
  std::unique_ptr<net::Connection> server;
  try {
    net::ask_any(ways_to(node, link), [&](const net::Endpoint& endpoint) {
      server = std::make_unique<net::Connection>(endpoint, link, stop);
    });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::link) throw;
    fail(ErrorKind::link, "cluster node {}: {}; --address-map replaces an announced address", node.id,
         error.what());
  }
  return server;
}

Node master_of(net::Connection& server) {
  const std::vector<Node> nodes = nodes_of(server);
  const auto self = std::ranges::find(nodes, true, &Node::is_myself);
  if (self == nodes.end())
    fail(ErrorKind::refused, "{} does not list itself in CLUSTER NODES", server.name());
  const auto master = std::ranges::find(nodes, self->master_id, &Node::id);
  return self->is_master || master == nodes.end() || master->slots.none() ? *self : *master;
}

bool is_cluster_node(net::Connection& server) {
  const resp::Reply info = server.ask({"INFO", "cluster"});
  if (net::is_passing(info)) server.fail_reply("INFO", info);
  return info.is_error() ? server.ask({"CLUSTER", "NODES"}).kind == resp::Reply::Kind::bulk
                         : net::is_cluster_node(info.text);
}

net::Uri recognised(net::Uri uri, const Stop& stop) {
  if (uri.topology != net::Uri::Topology::single || uri.link.single_shard == net::SingleShardPolicy::accept)
    return uri;
  net::Connection server(uri.endpoints.front(), uri.link, stop);
  if (is_cluster_node(server)) uri.topology = net::Uri::Topology::cluster;
  return uri;
}

std::vector<Node> fetch_nodes(const net::Uri& uri, const Stop& stop) {
  std::vector<Node> nodes;
  net::ask_any(uri.endpoints, [&](const net::Endpoint& endpoint) {
    net::Connection server(endpoint, uri.link, stop);
    nodes = nodes_of(server);
  });
  // A partitioned node may never respond, so the full timeout applies only if the others are too few.
  net::LinkSettings short_timeouts = uri.link;
  short_timeouts.connect_timeout = short_timeouts.read_timeout = std::chrono::seconds(2);
  MajorityView view(std::move(nodes));
  view.query_nodes(short_timeouts, stop);
  if (!view.has_majority()) view.query_nodes(uri.link, stop);
  if (!view.has_majority()) {
    fail(ErrorKind::link, "cannot confirm the cluster's topology without a majority of its masters: {}",
         view.get_last_error());
  }
  return view.get_nodes();
}

Survey::Survey(net::Uri uri, const Stop& stop) : uri_(std::move(uri)), stop_(stop) {
  const std::vector<Node> nodes = fetch_nodes(uri_, stop);
  SlotSet covered;
  SlotSet moving;
  for (const Node& listed : nodes) {
    if (!listed.is_master || listed.slots.none()) continue;
    const auto server = reach(listed, uri_.link, stop);
    Member& member =
        members_.emplace_back(Member{master_of(*server), server->endpoint(), server->endpoint()});
    if (member.master.id != listed.id)
      fail(ErrorKind::link, "{} is another node, {}; --address-map replaces an announced address",
           server->name(), member.master.id);
    moving |= member.master.moving_slots | (covered & member.master.slots);
    covered |= member.master.slots;
    if (uri_.link.reads_from_replica)
      member.endpoint = find_synced_replica(nodes, listed, replication_offset(*server), uri_.link, stop);
  }
  expect_none(moving, "a migration is under way; wait for it, or end it with redis-cli --cluster fix");
  expect_none(
      ~covered,
      "no master owns them; wait for the cluster to settle, or assign them with redis-cli --cluster fix");
  std::ranges::sort(members_, {}, [](const Member& member) { return first_slot(member.master.slots); });
}

void Survey::confirm_masters() const {
  net::Uri seeds = uri_;
  for (const Member& member : members_) seeds.endpoints.push_back(member.master_endpoint);
  const std::vector<Node> nodes = fetch_nodes(seeds, stop_);
  SlotSet failed_over;
  for (const Member& member : members_) {
    if (!owns_slots(nodes, member.master.id)) failed_over |= member.master.slots;
  }
  expect_none(failed_over, "their master was replaced while the shards were read");
}

void Survey::confirm() const {
  SlotSet moved;
  SlotSet doubtful;
  for (const Member& member : members_) {
    net::Connection server(member.master_endpoint, uri_.link, stop_);
    const Node now = master_of(server);
    moved |= now.moving_slots | (now.slots ^ member.master.slots);
    // A slot that left and came back shows only in the epoch.
    if (now.epoch != member.master.epoch) doubtful |= now.slots;
  }
  expect_none(moved, "moved while the shards were read; run again once the cluster is steady");
  expect_none(doubtful, "may have moved while the shards were read; run again once the cluster is steady");
  confirm_masters();
}

}  // namespace rdbkit::cluster
