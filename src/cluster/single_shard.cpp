#include "rdbkit/cluster/single_shard.h"

#include <arpa/inet.h>

#include <algorithm>

#include "rdbkit/base/text.h"
#include "rdbkit/cluster/survey.h"
#include "rdbkit/net/locate.h"

namespace rdbkit::cluster {
namespace {

bool is_local(const net::Endpoint& endpoint) {
  in_addr address{};
  const bool is_ipv4_loopback = ::inet_pton(AF_INET, endpoint.host.c_str(), &address) == 1 &&
                                ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
  return endpoint.port == 0 || is_ipv4_loopback || endpoint.host == "::1" ||
         lower_case(endpoint.host) == "localhost";
}

bool is_announced_by(const Node& node, const net::Endpoint& endpoint, const net::LinkSettings& link) {
  const auto has_same_host = [&](const net::Endpoint& announced) {
    return lower_case(announced.host) == lower_case(endpoint.host);
  };
  if (has_same_host(node.address) || std::ranges::any_of(ways_to(node, link), has_same_host)) return true;
  // A shared endpoint may resolve to one node at a time, so DNS decides only if the node announces no name.
  return node.hostname.empty() && net::resolve_host(endpoint.host) == std::set{node.address.host};
}

}  // namespace

bool check_single_shard(net::Connection& server, const net::LinkSettings& link,
                        const std::function<void(const std::string&)>& warn) {
  if (!is_cluster_node(server)) return false;
  if (link.single_shard == net::SingleShardPolicy::accept) return true;

  bool is_own_address = is_local(server.endpoint());
  // Without CLUSTER NODES, the cluster is assumed to have other shards.
  if (const resp::Reply reply = server.ask({"CLUSTER", "NODES"}); reply.kind == resp::Reply::Kind::bulk) {
    if (master_of(server).slots.all()) return true;
    for (const Node& node : parse_nodes(reply.text, server.name()))
      is_own_address = is_own_address || (node.is_myself && is_announced_by(node, server.endpoint(), link));
  }
  if (link.single_shard == net::SingleShardPolicy::reject || !is_own_address) {
    fail(
        ErrorKind::refused,
        "{} leads to one node of a cluster, which has only its own keys; redis-cluster:// reads every shard, "
        "and --single-shard reads only this one",
        server.name());
  }
  warn(fmt::format(
      "{} is one node of a cluster, and gave only its own keys; the scheme redis-cluster reads every shard",
      server.name()));
  return true;
}

}  // namespace rdbkit::cluster
