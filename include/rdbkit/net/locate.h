#pragma once

#include <functional>
#include <set>
#include <vector>

#include "rdbkit/base/stop.h"
#include "rdbkit/net/uri.h"

namespace rdbkit::net {

/// The server that a URI of one server, or of sentinels, leads to at present: with `readFrom=replica`, one
/// of its replicas. Throws a link Error if that cannot be told.
[[nodiscard]] Endpoint locate_server(const Uri& uri, const Stop& stop);

/// The numeric addresses of `host`; empty if it cannot be resolved.
[[nodiscard]] std::set<std::string> resolve_host(const std::string& host);

/// Calls `ask` for each endpoint in turn, until one does not throw an Error. Otherwise throws all the causes.
void ask_any(const std::vector<Endpoint>& endpoints, const std::function<void(const Endpoint&)>& ask);

/// Runs `action` until it ends without a link Error, or the link's attempts are used up.
/// `may_repeat`, if given, is asked after each such Error.
void retry(const LinkSettings& link, const Stop& stop, const std::function<void()>& action,
           const std::function<bool()>& may_repeat = {});

}  // namespace rdbkit::net
