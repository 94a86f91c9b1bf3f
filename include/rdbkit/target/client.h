#pragma once

#include <span>

#include "rdbkit/target/server_session.h"

namespace rdbkit::target {

/// One thread's connections to a target's masters, for commands that are safe to send twice. It waits out
/// temporary refusals, follows redirects and mends lost links; any other error reply is returned.
class Client {
 public:
  /// A command, which goes to the owner of `slot`.
  struct Request {
    std::uint16_t slot;
    std::vector<std::string> words;
  };

  /// Both must outlive the client.
  Client(Servers& servers, const Stop& stop) : session_(servers, stop) {}

  [[nodiscard]] Servers& servers() { return session_.get_servers(); }
  [[nodiscard]] const Stop& stop() const { return session_.get_stop(); }
  /// The connection itself, in the client's database.
  [[nodiscard]] net::Connection& at(std::size_t server) { return session_.connect(server, db_); }

  /// Holds for all servers, from the next command on.
  void select(std::uint64_t db) { db_ = db; }
  /// Forgets its connections, which may have replies under way, and goes back to database 0.
  void reset() {
    session_.disconnect_all();
    db_ = 0;
  }

  resp::Reply call(std::size_t server, net::Connection::Words words);
  resp::Reply call(std::size_t server, net::Connection::WordList words) {
    return call(server, net::Connection::Words(words));
  }
  /// An error reply is thrown.
  resp::Reply require(std::size_t server, net::Connection::WordList words);
  /// The same for a command whose second word is its one key.
  resp::Reply require_for_key(std::vector<std::string> words);
  /// Pipelined, and in no certain order. An error reply is thrown.
  std::vector<resp::Reply> require_all(std::span<const Request> requests);
  /// For work on the connections themselves: runs `action` again if it loses a link.
  void retry(const std::function<void()>& action);

 private:
  /// Runs `step` until it returns true. `is_last_try` is set once the backoff has timed out.
  void retry_until_done(const std::function<bool(bool is_last_try)>& step);

  ServerSession session_;
  std::uint64_t db_ = 0;
};

}  // namespace rdbkit::target
