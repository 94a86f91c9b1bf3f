#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "rdbkit/base/error.h"
#include "rdbkit/base/rate_limit.h"
#include "rdbkit/io/file.h"
#include "rdbkit/net/info.h"
#include "rdbkit/net/uri.h"
#include "rdbkit/resp/reader.h"

namespace rdbkit::net {

class Socket;
class Transport;

/// A logged-in connection to one server, for one thread. It is also the cursor over the server's bytes, so
/// that a large reply can be streamed. Errors name the server and never the password: a link Error is worth
/// another attempt, and a refused one is not.
class Connection final : public io::Cursor {
 public:
  using Words = std::span<const std::string_view>;
  using WordList = std::initializer_list<std::string_view>;

  /// `stop` must outlive the connection.
  Connection(Endpoint endpoint, LinkSettings settings, const Stop& stop);
  /// Takes over a socket on which a server has called us. There is no login.
  Connection(io::File accepted, LinkSettings settings, const Stop& stop);
  ~Connection() override;

  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }
  [[nodiscard]] std::string name() const { return endpoint_.name(); }

  /// Queues a command. It is sent when a reply is awaited.
  void send(Words words);
  void send(WordList words) { send(Words(words)); }
  /// Sends commands that are in RESP already, after those that are queued.
  void write(std::string_view commands);
  void flush() { write(""); }
  [[nodiscard]] resp::Reply receive();
  /// Whether bytes have come, after waiting up to `timeout` for that.
  [[nodiscard]] bool has_input(std::chrono::milliseconds timeout);

  /// The reply, which may be an error.
  resp::Reply call(WordList words);
  /// The reply; an error is thrown as by `fail_reply`.
  resp::Reply require(WordList words);
  /// For a command that the server may lack. Some proxies hang up on those, which counts as an error reply,
  /// and leaves a new connection in its first state.
  resp::Reply ask(WordList words);
  /// The same for several, in one round trip.
  std::vector<resp::Reply> ask_all(std::initializer_list<WordList> commands);
  /// "<server> refused <command>: <reply><advice>", as a link Error if the state is a passing one.
  [[nodiscard]] Error refusal(std::string_view command, const resp::Reply& reply,
                              std::string_view advice = "", const Place& place = {}) const;
  [[noreturn]] void fail_reply(std::string_view command, const resp::Reply& reply,
                               std::string_view advice = "", const Place& place = {}) const {
    throw refusal(command, reply, advice, place);
  }
  /// The numeric address of our end; loopback for a Unix socket.
  [[nodiscard]] std::string local_address() const;

  /// The value of one line of `INFO section`; empty if it is missing, or INFO is refused.
  [[nodiscard]] std::string info(std::string_view section, std::string_view field);

  /// Slows reading from now on. `limit` must outlive the connection.
  void limit_rate(RateLimit& limit) { rate_limit_ = &limit; }
  /// From now on, lets bytes gather for a moment before it waits for more. A server that does not have to
  /// wake us for each packet sends a long stream sooner.
  void read_in_bulk();

 private:
  void open();
  void log_in();
  void refill(std::size_t size) override;
  void expect(std::uint64_t /*size*/) const override {}

  Endpoint endpoint_;
  LinkSettings settings_;
  const Stop& stop_;
  std::unique_ptr<Transport> transport_;
  Socket* socket_ = nullptr;  // owned by `transport_`
  Buffer unsent_;
  Buffer received_;
  RateLimit* rate_limit_ = nullptr;
};

/// Whether an error reply tells of a state that passes by itself, such as LOADING.
[[nodiscard]] bool is_passing(const resp::Reply& reply);

}  // namespace rdbkit::net
