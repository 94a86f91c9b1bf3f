#pragma once

#include <deque>
#include <thread>

#include "key_commands.h"
#include "rdbkit/target/server_session.h"

namespace rdbkit::target {

/// A thread that keeps one server busy. It holds on to each key until the server has confirmed it, so that it
/// can be sent again, sent elsewhere, or sent in another way. Keys of a snapshot need no order.
class Lane {
 public:
  Lane(Crew& crew, std::size_t server);

  /// Thread-safe.
  void push(Errand errand);
  /// Requires that the crew's stop has been requested.
  void join();

 private:
  /// Unconfirmed commands: enough for a long link, since a server takes a few hundred megabytes a second.
  static constexpr std::size_t kWindowBytes = 16 * limits::kMiB;

  struct Sent {
    Errand errand;
    std::vector<Unit> units;
    std::size_t bytes = 0;
    std::size_t settled_units = 0;
    std::size_t settled_items = 0;
    std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();
  };

  [[nodiscard]] net::Connection& get_connection() { return session_.get_connection(number_); }
  void serve();
  void back_off();
  void step();
  [[nodiscard]] bool take_errand();
  void send_errand();
  void write(PaddedView bytes);
  void settle_oldest();
  void settle_all();
  [[nodiscard]] resp::Reply read_replies(const Unit& unit, const Item& item);
  [[nodiscard]] resp::Reply stage(const Item& item);
  void settle(const Unit& unit, Item item, const resp::Reply& reply);
  void settle_step(Item item, const resp::Reply& reply);
  void schedule_retry(const Unit& unit, Item item, const resp::Reply& reply, ServerSession::Route route);
  [[nodiscard]] Error make_error(const Unit& unit, const Item& item, const resp::Reply& reply);
  void settle_refusal(const Unit& unit, Item item, const resp::Reply& reply);
  [[nodiscard]] bool withdraw_ability(const Unit& unit, const resp::Reply& reply);
  void settle_existing(Item item);
  void again(Item item, std::size_t server);
  void end(flow::Fate fate);
  void hand_over();
  void post_counts() const;
  void requeue_unconfirmed();
  void watch_evictions();

  Crew& crew_;
  std::size_t number_;
  ServerSession session_;
  Outlet out_;
  KeyCommands commands_;

  std::mutex mutex_;
  std::condition_variable pushed_;
  std::deque<Errand> queue_;

  Errand next_;
  std::deque<Sent> sent_;
  std::size_t sent_bytes_ = 0;
  /// Closed when a link is lost, and opened slowly, so that a bad link still gets something confirmed.
  std::size_t window_bytes_ = kWindowBytes;
  /// What the units that were settled last have led to.
  std::map<std::size_t, std::vector<Item>> follow_ups_;
  flow::Tally counts_;

  /// The latest temporary refusal, until the lane has paused for it.
  std::optional<Error> trouble_;
  Backoff backoff_;
  std::chrono::steady_clock::time_point watched_ = std::chrono::steady_clock::now();
  std::jthread thread_;
};

}  // namespace rdbkit::target
