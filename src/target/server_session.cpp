#include "rdbkit/target/server_session.h"

#include <algorithm>
#include <utility>

namespace rdbkit::target {

net::Connection& ServerSession::connect(std::size_t server) {
  if (std::exchange(generation_, servers_.generation()) != servers_.generation()) disconnect_all();
  Entry& entry = connections_[server];
  if (!entry.connection) entry = {servers_.connect(server, stop_), 0};
  return *entry.connection;
}

net::Connection& ServerSession::connect(std::size_t server, std::uint64_t db) {
  const resp::Reply reply = select_db(server, db);
  net::Connection& connection = get_connection(server);
  if (reply.is_error()) connection.fail_reply("SELECT", reply);
  return connection;
}

resp::Reply ServerSession::select_db(std::size_t server, std::uint64_t db) {
  net::Connection& connection = connect(server);
  std::uint64_t& selected_db = connections_.at(server).db;
  if (selected_db == db) return {};
  resp::Reply reply = connection.call({"SELECT", std::to_string(db)});
  if (!reply.is_error()) selected_db = db;
  return reply;
}

bool ServerSession::is_connected(std::size_t server) const {
  const auto entry = connections_.find(server);
  return entry != connections_.end() && entry->second.connection;
}

bool ServerSession::has_selected(std::size_t server, std::uint64_t db) const {
  return is_connected(server) && connections_.at(server).db == db;
}

void ServerSession::recover_or_rethrow(const Error& error, Backoff& backoff) {
  // Servers::connect has retried already if it failed.
  const bool is_unreachable =
      std::ranges::any_of(connections_, [](const auto& entry) { return !entry.second.connection; });
  const bool is_failover = dynamic_cast<const Replaced*>(&error) != nullptr;
  disconnect_all();
  if (error.kind() != ErrorKind::link || is_failover || is_unreachable || !backoff.record_disconnect()) throw;
}

ReplyKind ServerSession::check_reply(const resp::Reply& reply, std::size_t server) {
  const ReplyKind kind = classify_reply(reply);
  if (kind == ReplyKind::read_only && servers_.settings().uri.topology != net::Uri::Topology::single)
    throw Replaced(get_connection(server).name());
  return kind;
}

std::optional<ServerSession::Route> ServerSession::route_retry(const resp::Reply& reply, std::size_t server,
                                                               std::uint16_t slot) {
  const ReplyKind kind = check_reply(reply, server);
  if (kind != ReplyKind::redirect && kind != ReplyKind::transient) return std::nullopt;
  servers_.warn_if_full(reply, get_connection(server).name());
  const std::optional<Route> redirect = servers_.follow(reply, server, stop_);
  return redirect.value_or(Route{servers_.owner(slot), false});
}

}  // namespace rdbkit::target
