#include "rdbkit/target/servers.h"

#include <algorithm>

#include "rdbkit/base/text.h"
#include "rdbkit/cluster/survey.h"
#include "rdbkit/net/locate.h"
#include "rdbkit/net/probes.h"

namespace rdbkit::target {
namespace {

using net::info_field;
using Topology = net::Uri::Topology;

}  // namespace

Servers::Servers(const Settings& settings, const Stop& stop) : settings_(settings), uri_(settings.uri) {
  uri_.link.reads_from_replica = false;
  net::retry(uri_.link, stop, [&] {
    uri_ = cluster::recognised(uri_, stop);
    refresh(stop);
  });
}

void Servers::refresh(const Stop& stop, std::optional<std::size_t> witness) {
  std::vector<cluster::Node> nodes(1);
  if (is_cluster()) {
    net::Uri seeds = uri_;
    for (const std::lock_guard lock(mutex_); const Server& server : servers_) {
      if (!server.node.is_unusable)
        seeds.endpoints.push_back(cluster::ways_to(server.node, uri_.link).front());
    }
    if (witness) {
      const std::vector<net::Endpoint> ways = cluster::ways_to(copy_of(*witness).node, uri_.link);
      seeds.endpoints.insert_range(seeds.endpoints.begin(), ways);
    }
    nodes = cluster::fetch_nodes(seeds, stop);
  } else {
    nodes[0].address = net::locate_server(uri_, stop);
    nodes[0].id = nodes[0].address.name();
    nodes[0].is_master = true;
    nodes[0].slots.set();
  }

  const std::lock_guard lock(mutex_);
  SlotSet covered;
  for (Server& server : servers_) server.is_master = false;
  for (const cluster::Node& node : nodes) {
    auto server = std::ranges::find(servers_, node.id, [](const Server& known) { return known.node.id; });
    if (server == servers_.end()) server = servers_.insert(server, {node});
    server->node = node;
    // Others go on calling a node a master for a while after its replica has taken its slots.
    server->has_had_slots = server->has_had_slots || node.slots.any();
    server->is_master = node.slots.any() || (node.is_master && !node.is_unusable && !server->has_had_slots);
    covered |= node.slots;
    for (unsigned slot = 0; slot < kSlotCount && node.slots.any(); ++slot) {
      if (node.slots[slot]) owners_[slot] = static_cast<std::uint16_t>(server - servers_.begin());
    }
  }
  if (!covered.all())
    fail(ErrorKind::link, "no master of the target cluster owns {}", describe_slots(~covered));
}

std::vector<std::size_t> Servers::masters() const {
  std::vector<std::size_t> masters;
  for (const auto& owner : owners_) {
    if (const std::size_t server = owner.load(std::memory_order_relaxed);
        !std::ranges::contains(masters, server))
      masters.push_back(server);
  }
  return masters;
}

Servers::Server Servers::copy_of(std::size_t server) const {
  const std::lock_guard lock(mutex_);
  return servers_[server];
}

std::string Servers::first_info(std::size_t server) const { return copy_of(server).first_info.value_or(""); }

bool Servers::tell_of_losses() const {
  return std::ranges::none_of(masters(),
                              [&](std::size_t master) { return copy_of(master).first_info == ""; });
}

std::int64_t Servers::clock_lead_ms() const {
  const std::lock_guard lock(mutex_);
  return std::ranges::max_element(servers_, {}, &Server::clock_lead_ms)->clock_lead_ms.value_or(0);
}

std::optional<std::int64_t> Servers::get_min_clock_lead_ms() const {
  std::optional<std::int64_t> min_lead_ms;
  for (const std::lock_guard lock(mutex_); const Server& server : servers_) {
    if (server.clock_lead_ms && (!min_lead_ms || server.clock_lead_ms < min_lead_ms))
      min_lead_ms = server.clock_lead_ms;
  }
  return min_lead_ms;
}

std::uint64_t Servers::evictions(std::size_t server, net::Connection& connection) const {
  const std::string before = first_info(server);
  if (before.empty()) return 0;
  // A server evicts before its next command, so the last write shows only after another.
  connection.send({"PING"});
  connection.send({"INFO"});
  static_cast<void>(connection.receive());
  const resp::Reply info = connection.receive();
  if (info.is_error()) connection.fail_reply("INFO", info);
  check_identity(info.text, before, connection);
  const std::uint64_t now = net::info_number(info.text, "evicted_keys");
  return now - std::min(now, net::info_number(before, "evicted_keys"));
}

void Servers::check_identity(std::string_view info, std::string_view first,
                             const net::Connection& connection) const {
  const bool is_demoted = info_field(info, "role") == "slave" &&
                          (uri_.topology != Topology::single || info_field(first, "role") == "master");
  if (is_demoted || info_field(info, "run_id") != info_field(first, "run_id"))
    throw Replaced(connection.name());
}

std::unique_ptr<net::Connection> Servers::try_to_connect(std::size_t server, const Stop& stop) {
  const Server known = copy_of(server);
  auto connection = is_cluster() ? cluster::reach(known.node, uri_.link, stop)
                                 : std::make_unique<net::Connection>(known.node.address, uri_.link, stop);
  if (known.first_info != "") {
    const resp::Reply reply = known.first_info ? connection->require({"INFO"}) : connection->ask({"INFO"});
    if (net::is_passing(reply)) connection->fail_reply("INFO", reply);
    const std::string info = reply.is_error() ? "" : reply.text;
    check_identity(info, known.first_info.value_or(info), *connection);
    const std::lock_guard lock(mutex_);
    if (!servers_[server].first_info) servers_[server].first_info = info;
  }
  if (!known.first_info || known.clock_lead_ms) {
    const std::optional<ClockSample> clock = net::sample_clock(*connection);
    if (const std::lock_guard lock(mutex_); clock) servers_[server].clock_lead_ms = clock->lead_ms;
  }
  if (settings_.greet) settings_.greet(*connection);
  return connection;
}

std::unique_ptr<net::Connection> Servers::connect(std::size_t server, const Stop& stop) {
  // A failover takes longer than the retries of a link.
  const bool may_fail_over =
      uri_.topology != Topology::single && (generation_ > 0 || copy_of(server).first_info);
  Backoff backoff(uri_.link.read_timeout);
  for (std::int64_t failures = 1;; ++failures) {
    try {
      return try_to_connect(server, stop);
    } catch (const Replaced&) {
      throw;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::link ||
          (may_fail_over ? !backoff.pause(stop) : failures == uri_.link.attempts))
        throw;
      uri_.link.on_retry(error.what());
    }
    if (!may_fail_over && failures > 1) stop.sleep(uri_.link.retry_interval);
    try {
      refresh(stop);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::link) throw;
    }
    check_masters();
    if (const Server now = copy_of(server); !now.is_master) throw Replaced(now.node.address.name());
  }
}

std::optional<std::size_t> Servers::find(const net::Endpoint& announced) const {
  const std::lock_guard lock(mutex_);
  for (std::size_t index = servers_.size(); index-- > 0;) {
    const cluster::Node& node = servers_[index].node;
    if (node.address.port == announced.port &&
        (node.address.host == announced.host || node.hostname == announced.host))
      return index;
  }
  return std::nullopt;
}

std::optional<Servers::Redirect> Servers::follow(const resp::Reply& reply, std::size_t from,
                                                 const Stop& stop) {
  if (!is_cluster() || classify_reply(reply) != ReplyKind::redirect) return std::nullopt;
  const bool is_moved = reply.is_error("MOVED");
  // `MOVED 3999 host:6379`, where the host may be empty or `?`, and IPv6 has no brackets.
  const std::vector<std::string_view> words = split(reply.text, " ");
  const std::uint16_t slot =
      words.size() == 3 ? parse_number<std::uint16_t>(words[1]).value_or(kSlotCount) : kSlotCount;
  if (slot >= kSlotCount) return std::nullopt;
  const std::size_t colon = words[2].rfind(':');
  net::Endpoint announced = {std::string(words[2].substr(0, colon)),
                             parse_number<std::uint16_t>(words[2].substr(colon + 1)).value_or(0)};
  if (announced.host.empty() || announced.host == "?") announced.host = copy_of(from).node.address.host;

  std::optional<std::size_t> server = find(announced);
  // A node without slots has either joined, or taken over. The one that redirects knows which.
  if (!server || !copy_of(*server).is_master || (is_moved && copy_of(*server).node.slots.none())) {
    net::retry(uri_.link, stop, [&] { refresh(stop, from); });
    check_masters();
    server = find(announced);
  }
  if (!server) return Redirect{owner(slot), false};
  if (!copy_of(*server).is_master) throw Replaced(copy_of(from).node.address.name());
  if (is_moved) owners_[slot] = static_cast<std::uint16_t>(*server);
  return Redirect{*server, !is_moved};
}

void Servers::confirm(const Stop& stop) {
  net::retry(uri_.link, stop, [&] { refresh(stop); });
  check_masters();
}

void Servers::check_masters() const {
  const std::lock_guard lock(mutex_);
  for (const Server& server : servers_) {
    if (server.first_info && !server.is_master) throw Replaced(server.node.address.name());
  }
}

void Servers::start_over(const Stop& stop) {
  for (Backoff backoff(uri_.link.read_timeout);;) {
    try {
      for (const std::lock_guard lock(mutex_); Server & server : servers_) {
        server.first_info.reset();
        server.has_had_slots = false;
      }
      ++generation_;
      refresh(stop);
      for (const std::size_t server : masters()) static_cast<void>(try_to_connect(server, stop));
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::link) throw;
      if (!backoff.pause(stop)) throw Error(error);
    }
  }
}

void Servers::count(metrics::Metric metric, std::size_t server, std::uint64_t amount,
                    std::optional<std::chrono::steady_clock::time_point> since) const {
  if (settings_.board == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  const std::lock_guard lock(mutex_);
  settings_.board->add(metric, {servers_[server].node.address.name()}, amount, now - since.value_or(now));
}

void Servers::count_failures(std::string_view reason, std::uint64_t amount) const {
  if (settings_.board != nullptr && amount > 0)
    settings_.board->add(metrics::Metric::failures, {std::string(reason)}, amount);
}

void Servers::warn_if_full(const resp::Reply& refusal, std::string_view server) const {
  if (refusal.is_error("OOM"))
    settings_.warn(fmt::format("{} is out of memory (OOM); waiting for room", server));
}

}  // namespace rdbkit::target
