#pragma once

#include <string>
#include <vector>

#include "rdbkit/base/stop.h"
#include "rdbkit/cluster/nodes.h"
#include "rdbkit/net/connection.h"

namespace rdbkit::cluster {

/// CLUSTER NODES from the first of the URI's endpoints that answers, or from another node if that reports a
/// later failover. Throws a link Error unless a majority of the masters answer. Empty hosts are filled in.
[[nodiscard]] std::vector<Node> fetch_nodes(const net::Uri& uri, const Stop& stop);

/// The same URI, as that of a cluster if its one server turns out to be a node of one.
/// With --single-shard, the URI stays as it is.
[[nodiscard]] net::Uri recognised(net::Uri uri, const Stop& stop);

/// Reads INFO, or CLUSTER NODES if the server refuses INFO.
[[nodiscard]] bool is_cluster_node(net::Connection& server);

/// A mapping if there is one; otherwise the announced name, which works where addresses are private, and then
/// the address.
[[nodiscard]] std::vector<net::Endpoint> ways_to(const Node& node, const net::LinkSettings& link);
/// Connects to a node by whichever of those works. A link Error names the node.
[[nodiscard]] std::unique_ptr<net::Connection> reach(const Node& node, const net::LinkSettings& link,
                                                     const Stop& stop);

/// How a node sees itself, or its master if it is a replica.
[[nodiscard]] Node master_of(net::Connection& server);

/// A live cluster's shards, each as its own master sees it. Shards are read at different moments, so a slot
/// that moves meanwhile could be missed or read twice; a survey before and after rules that out.
/// Its checks throw a link Error that names the slots.
class Survey {
 public:
  struct Member {
    Node master;
    net::Endpoint master_endpoint;
    /// The master, or with `readFrom=replica` one that has caught up with it.
    net::Endpoint endpoint;
  };

  /// Checks that every slot has one owner, and that none is moving. `stop` must outlive the survey.
  Survey(net::Uri uri, const Stop& stop);

  /// The shards that own slots, in the order of their first.
  [[nodiscard]] const std::vector<Member>& members() const { return members_; }
  /// Asks each master again, and checks that nothing has moved or failed over.
  void confirm() const;
  /// Checks only that the cluster's majority has not replaced any of the masters.
  void confirm_masters() const;

 private:
  net::Uri uri_;
  const Stop& stop_;
  std::vector<Member> members_;
};

}  // namespace rdbkit::cluster
