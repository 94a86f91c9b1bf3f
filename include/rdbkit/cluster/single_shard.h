#pragma once

#include <functional>
#include <string>

#include "rdbkit/net/connection.h"

namespace rdbkit::cluster {

/// Applies `link.single_shard` to a source that is named as one server. If `server` holds only a part of a
/// cluster's slots, calls `warn` or throws a refused Error. Returns true if `server` is a cluster node.
bool check_single_shard(net::Connection& server, const net::LinkSettings& link,
                        const std::function<void(const std::string&)>& warn);

}  // namespace rdbkit::cluster
