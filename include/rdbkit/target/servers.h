#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "rdbkit/base/clock.h"
#include "rdbkit/cluster/nodes.h"
#include "rdbkit/target/backoff.h"
#include "rdbkit/target/refusal.h"
#include "rdbkit/target/settings.h"

namespace rdbkit::target {

/// The masters behind a target's URI: one, or those of a cluster. Each has a number that stays its own.
/// All members are thread-safe.
class Servers {
 public:
  /// Where a MOVED or an ASK leads.
  struct Redirect {
    std::size_t server;
    bool needs_asking;
  };

  /// `settings` must outlive it.
  Servers(const Settings& settings, const Stop& stop);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] bool is_cluster() const { return uri_.topology == net::Uri::Topology::cluster; }
  [[nodiscard]] std::size_t owner(std::uint16_t slot) const {
    return owners_[slot].load(std::memory_order_relaxed);
  }
  [[nodiscard]] std::size_t owner_of(std::string_view key) const {
    return is_cluster() ? owner(slot_of(key)) : owner(0);
  }
  /// Those that own slots.
  [[nodiscard]] std::vector<std::size_t> masters() const;

  /// Retries within the connection's timeout or attempts. Throws Replaced if it is not the server that it
  /// was.
  [[nodiscard]] std::unique_ptr<net::Connection> connect(std::size_t server, const Stop& stop);
  /// Learns from an error reply that the server `from` gave; nullopt if it is no redirect.
  [[nodiscard]] std::optional<Redirect> follow(const resp::Reply& reply, std::size_t from, const Stop& stop);

  /// The reply to INFO when the server was first reached; empty if it refuses that.
  [[nodiscard]] std::string first_info(std::size_t server) const;
  /// Whether all masters answer that, without which their restarts and evictions go unseen.
  [[nodiscard]] bool tell_of_losses() const;

  /// How far the fastest of their clocks is ahead of ours.
  [[nodiscard]] std::int64_t clock_lead_ms() const;
  /// The same for the slowest clock among the servers that tell their time; nullopt if none does.
  [[nodiscard]] std::optional<std::int64_t> get_min_clock_lead_ms() const;
  /// The current time on that clock, or else on this host. A key that has expired by then has expired on all.
  [[nodiscard]] std::int64_t get_time_ms() const {
    return unix_time_ms() + get_min_clock_lead_ms().value_or(0);
  }
  /// How many keys it has evicted since then. Throws Replaced as `connect` does.
  [[nodiscard]] std::uint64_t evictions(std::size_t server, net::Connection& connection) const;

  /// These put figures on the settings' board, if there is one.
  void count(metrics::Metric metric, std::size_t server, std::uint64_t amount,
             std::optional<std::chrono::steady_clock::time_point> since = {}) const;
  void count_failures(std::string_view reason, std::uint64_t amount = 1) const;

  /// Tells the user if a refusal that is being waited out needs their help.
  void warn_if_full(const resp::Reply& refusal, std::string_view server) const;

  /// Asks anew who the masters are. Throws Replaced if one that we have reached is no longer among them.
  void confirm(const Stop& stop);
  /// Rises with each `start_over`. An older connection has not been checked against what is known now.
  [[nodiscard]] std::uint64_t generation() const { return generation_; }
  /// After Replaced: forgets who was who, and waits until there are masters again.
  void start_over(const Stop& stop);

 private:
  struct Server {
    cluster::Node node;
    bool is_master = true;
    bool has_had_slots = false;
    std::optional<std::string> first_info{};
    std::optional<std::int64_t> clock_lead_ms{};
  };

  void refresh(const Stop& stop, std::optional<std::size_t> witness = std::nullopt);
  void check_masters() const;
  void check_identity(std::string_view info, std::string_view first, const net::Connection& connection) const;
  [[nodiscard]] std::unique_ptr<net::Connection> try_to_connect(std::size_t server, const Stop& stop);
  [[nodiscard]] std::optional<std::size_t> find(const net::Endpoint& announced) const;
  [[nodiscard]] Server copy_of(std::size_t server) const;

  const Settings& settings_;
  net::Uri uri_;
  mutable std::mutex mutex_;
  std::deque<Server> servers_;
  std::array<std::atomic<std::uint16_t>, kSlotCount> owners_{};
  std::atomic<std::uint64_t> generation_ = 0;
};

}  // namespace rdbkit::target
