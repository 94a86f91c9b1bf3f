#include "rdbkit/target/bulk.h"

#include <random>

#include "rdbkit/base/rate_limit.h"
#include "rdbkit/base/text.h"
#include "rdbkit/net/listener.h"
#include "rdbkit/net/locate.h"
#include "rdbkit/target/preflight.h"

namespace rdbkit::target {
namespace {

using namespace std::chrono_literals;
using net::info_field;
using resp::Reply;

void expect_unused(Client& client) {
  const std::size_t master = client.servers().owner(0);
  const auto refuse = [&](std::string_view what) {
    fail(ErrorKind::refused, "--bulk needs an empty target, since it replaces everything, but {} has {}",
         client.at(master).name(), what);
  };
  if (holds_keys(client)) refuse("keys");
  if (net::info_number(client.require(master, {"INFO", "memory"}).text, "number_of_libraries") > 0)
    refuse("functions");
  if (client.at(master).info("replication", "connected_slaves") != "0") refuse("replicas");
}

class LinkSink final : public io::ByteSink {
 public:
  LinkSink(net::Connection& replica, std::uint64_t bytes_per_second, const Stop& stop)
      : replica_(replica), rate_(bytes_per_second), stop_(stop) {}

  [[nodiscard]] Kind kind() const override { return Kind::pipe; }
  void write(std::string_view bytes) override {
    while (!bytes.empty()) {
      const std::size_t size = rate_.step(bytes.size());
      rate_.spend(size, stop_);
      replica_.write(bytes.substr(0, size));
      bytes.remove_prefix(size);
    }
  }
  void commit() override {}

 private:
  net::Connection& replica_;
  RateLimit rate_;
  const Stop& stop_;
};

class Handover {
 public:
  Handover(Destination& destination, const BulkJob& job, const Stop& stop)
      : destination_(destination),
        job_(job),
        stop_(stop),
        link_(destination.settings().uri.link),
        client_(destination.new_client()),
        master_(destination.servers().owner(0)) {}

  [[nodiscard]] std::string undo_command() const {
    const net::Endpoint& at = destination_.settings().uri.endpoints.front();
    return at.port == 0 ? fmt::format("redis-cli -s {} REPLICAOF NO ONE", at.host)
                        : fmt::format("redis-cli -h {} -p {} REPLICAOF NO ONE", at.host, at.port);
  }
  [[nodiscard]] bool has_begun() const { return has_begun_; }

  void run() {
    net::Connection& target = client_.at(master_);
    const net::Endpoint address = job_.address.value_or(net::Endpoint{target.local_address(), 0});
    std::optional<net::Listener> listener;
    listener.emplace(net::Endpoint{target.local_address(), address.port});
    own_id_ = target.info("replication", "master_replid");
    job_.announce(undo_command());
    has_begun_ = true;
    const Reply reply = target.call({"REPLICAOF", address.host, std::to_string(listener->port())});
    if (reply.is_error()) {
      has_begun_ = false;
      target.fail_reply("REPLICAOF", reply, "; without --bulk, ordinary commands are used");
    }
    const std::unique_ptr<net::Connection> replica = await_target(*listener, address.host);
    listener.reset();
    // A write may have come just before REPLICAOF.
    expect_unused(client_);
    send_dump(*replica);
    await_load(*replica);
  }

 private:
  // Only the target knows its replication id, and offers it in PSYNC. Any other caller gets nothing.
  bool is_target(net::Connection& caller) const {
    for (int left = 16; left > 0; --left) {
      const Reply command = caller.receive();
      const std::string name = lower_case(command[0].text);
      if (name == "psync") return command[1].text == own_id_;
      caller.write(name == "ping" ? "+PONG\r\n" : "+OK\r\n");
    }
    return false;
  }

  std::unique_ptr<net::Connection> await_target(const net::Listener& listener, const std::string& host) {
    constexpr auto kMaxWait = 15s;
    net::LinkSettings for_callers;
    for_callers.read_timeout = link_.read_timeout;
    for (const auto since = std::chrono::steady_clock::now();
         std::chrono::steady_clock::now() - since < kMaxWait;) {
      std::optional<io::File> call = listener.accept(200ms, stop_);
      if (!call) continue;
      auto caller = std::make_unique<net::Connection>(std::move(*call), for_callers, stop_);
      try {
        if (caller->has_input(1s) && is_target(*caller)) return caller;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::interrupted) throw;
      }
    }
    fail(ErrorKind::refused,
         "{} did not call back at {}:{} for --bulk; --bulk-address names one that it can reach",
         client_.at(master_).name(), host, listener.port());
  }

  void send_dump(net::Connection& replica) {
    std::random_device random;
    const std::string mark =
        fmt::format("{:08x}{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random(), random());
    replica.write(fmt::format("+FULLRESYNC {0} 0\r\n$EOF:{0}\r\n", mark));
    LinkSink sink(replica, link_.max_bytes_per_second, stop_);
    job_.write_dump(sink);
    replica.write(mark);
  }

  // A replica that gives up hangs up.
  void await_load(net::Connection& replica) {
    while (info_field(client_.require(master_, {"INFO", "replication"}).text, "master_link_status") != "up") {
      try {
        if (replica.has_input(5ms)) replica.skip(std::max<std::size_t>(replica.buffered(), 1));
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::link) throw;
        fail(ErrorKind::refused, "{} did not load the dump; its log says why",
             destination_.settings().uri.endpoints.front().name());
      }
    }
  }

  Destination& destination_;
  const BulkJob& job_;
  const Stop& stop_;
  const net::LinkSettings& link_;
  Client client_;
  std::size_t master_;
  std::string own_id_;
  bool has_begun_ = false;
};

// It heeds no stop, and waits for as long as the server is loading.
void promote(const net::Uri& uri, const std::string& undo_command) {
  const Stop never;
  try {
    net::retry(uri.link, never, [&] {
      net::Connection target(uri.endpoints.front(), uri.link, never);
      Reply reply;
      while ((reply = target.call({"REPLICAOF", "NO", "ONE"})).is_error("LOADING")) never.sleep(20ms);
      if (reply.is_error()) target.fail_reply("REPLICAOF NO ONE", reply);
    });
  } catch (const Error& error) {
    fail(error.kind(), "the target may still be a replica, which this undoes: {} ({})", undo_command,
         error.what());
  }
}

}  // namespace

void check_bulk_target(Destination& destination) {
  const net::Uri& uri = destination.settings().uri;
  if (destination.servers().is_cluster() || uri.topology != net::Uri::Topology::single) {
    fail(ErrorKind::refused, "--bulk needs a standalone target, and not a cluster or one behind Sentinel");
  }
  if (uri.link.uses_tls)
    fail(ErrorKind::refused, "--bulk cannot use TLS, and would send the data in the clear");
  Client& client = destination.client();
  const std::size_t master = destination.servers().owner(0);
  const std::string info = destination.servers().first_info(master);
  if (info_field(info, "role") != "master" || info_field(info, "master_replid").empty()) {
    fail(ErrorKind::refused,
         "--bulk needs a master of Redis 4.0 or later that answers INFO; {} is not, or is a replica",
         client.at(master).name());
  }
  expect_unused(client);
}

void load_in_bulk(Destination& destination, const BulkJob& job, const Stop& stop) {
  Handover handover(destination, job, stop);
  // The transfer is closed first, since a server that waits for its rest may answer nobody.
  try {
    handover.run();
  } catch (...) {
    if (handover.has_begun()) promote(destination.settings().uri, handover.undo_command());
    throw;
  }
  promote(destination.settings().uri, handover.undo_command());
}

}  // namespace rdbkit::target
