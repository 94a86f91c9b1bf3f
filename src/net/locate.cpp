#include "rdbkit/net/locate.h"

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/net/connection.h"

namespace rdbkit::net {
namespace {

Endpoint announced(const std::string& host, std::string_view port, const LinkSettings& link) {
  const Endpoint endpoint = {host, parse_number<std::uint16_t>(port).value_or(0)};
  // Port 0 would make the host the path of a socket.
  if (endpoint.port == 0) fail(ErrorKind::link, "the server {} was announced without a port", host);
  return link.mapped(endpoint).value_or(endpoint);
}

Endpoint ask_sentinel(const Endpoint& endpoint, const Uri& uri, const Stop& stop) {
  LinkSettings settings = uri.link;
  settings.credentials = uri.sentinel_credentials;
  Connection sentinel(endpoint, settings, stop);
  const resp::Reply master = sentinel.require({"SENTINEL", "GET-MASTER-ADDR-BY-NAME", uri.master_name});
  if (master.items.size() != 2) {
    fail(ErrorKind::refused, "the sentinel {} knows no master named {}", sentinel.name(), uri.master_name);
  }
  return announced(master[0].text, master[1].text, uri.link);
}

Endpoint find_replica(const Endpoint& endpoint, const LinkSettings& link, const Stop& stop) {
  Connection server(endpoint, link, stop);
  const std::string info = server.require({"INFO", "replication"}).text;
  if (!info.contains("role:master")) return endpoint;
  if (const std::vector<Replica> replicas = replicas_in(info); !replicas.empty())
    return announced(replicas.front().host, replicas.front().port, link);
  fail(ErrorKind::link, "{} has no replica that is online, which readFrom=replica asks for", server.name());
}

}  // namespace

void ask_any(const std::vector<Endpoint>& endpoints, const std::function<void(const Endpoint&)>& ask) {
  std::string causes;
  std::optional<ErrorKind> kind;
  for (const Endpoint& endpoint : endpoints) {
    try {
      return ask(endpoint);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::interrupted) throw;
      if (kind != ErrorKind::link) kind = error.kind();
      causes += fmt::format("{}{}", causes.empty() ? "" : "; ", error.what());
    }
  }
  throw Error(kind.value_or(ErrorKind::link), causes);
}

Endpoint locate_server(const Uri& uri, const Stop& stop) {
  Endpoint server = uri.endpoints.front();
  if (uri.topology == Uri::Topology::sentinel) {
    ask_any(uri.endpoints, [&](const Endpoint& sentinel) { server = ask_sentinel(sentinel, uri, stop); });
  }
  return uri.link.reads_from_replica ? find_replica(server, uri.link, stop) : server;
}

void retry(const LinkSettings& link, const Stop& stop, const std::function<void()>& action,
           const std::function<bool()>& may_repeat) {
  for (std::int64_t failures = 1;; ++failures) {
    try {
      return action();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::link || link.attempts == 1 || (may_repeat && !may_repeat())) throw;
      if (failures == link.attempts) fail(ErrorKind::link, "{} (tried {} times)", error.what(), failures);
      link.on_retry(error.what());
    }
    stop.sleep(link.retry_interval);
  }
}

}  // namespace rdbkit::net
