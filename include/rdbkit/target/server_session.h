#pragma once

#include <map>

#include "rdbkit/target/servers.h"

namespace rdbkit::target {

/// One thread's connections to a target's masters. It decides which errors are retried, and on which server.
/// Its callers decide whether a command is safe to send again.
class ServerSession {
 public:
  using Route = Servers::Redirect;

  /// Both must outlive the session.
  ServerSession(Servers& servers, const Stop& stop) : servers_(servers), stop_(stop) {}

  [[nodiscard]] Servers& get_servers() { return servers_; }
  [[nodiscard]] const Stop& get_stop() const { return stop_; }
  [[nodiscard]] Backoff make_backoff() const { return Backoff(servers_.settings().uri.link); }

  /// Returns the connection to `server`, and opens it if necessary. Throws Replaced as Servers::connect does.
  net::Connection& connect(std::size_t server);
  /// The same, in the database `db`. An error reply to SELECT is thrown.
  net::Connection& connect(std::size_t server, std::uint64_t db);
  /// Selects `db` unless it is selected already, and returns the reply. No other reply may be pending.
  [[nodiscard]] resp::Reply select_db(std::size_t server, std::uint64_t db);
  [[nodiscard]] bool is_connected(std::size_t server) const;
  [[nodiscard]] bool has_selected(std::size_t server, std::uint64_t db) const;
  /// Requires `is_connected(server)`.
  [[nodiscard]] net::Connection& get_connection(std::size_t server) {
    return *connections_.at(server).connection;
  }
  void disconnect(std::size_t server) { connections_.erase(server); }
  void disconnect_all() { connections_.clear(); }

  /// Call it in the handler that has caught `error`. Closes all connections, and rethrows the error unless it
  /// is a lost connection for which `backoff` allows another attempt.
  void recover_or_rethrow(const Error& error, Backoff& backoff);
  /// Classifies a reply from `server`. Throws Replaced if it shows that a failover has demoted that server.
  [[nodiscard]] ReplyKind check_reply(const resp::Reply& reply, std::size_t server);
  /// Returns where to resend a command for `slot` after `reply`, or nullopt if it must not be resent.
  /// Throws as `check_reply` does.
  [[nodiscard]] std::optional<Route> route_retry(const resp::Reply& reply, std::size_t server,
                                                 std::uint16_t slot);

 private:
  struct Entry {
    /// Null while connecting, and after that has failed.
    std::unique_ptr<net::Connection> connection;
    std::uint64_t db = 0;
  };

  Servers& servers_;
  const Stop& stop_;
  std::map<std::size_t, Entry> connections_;
  std::uint64_t generation_ = 0;
};

}  // namespace rdbkit::target
