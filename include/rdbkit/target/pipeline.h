#pragma once

#include <deque>
#include <set>

#include "rdbkit/target/destination.h"

namespace rdbkit::target {

/// Commands in RESP, in groups that each concern one slot.
struct CommandList {
  struct Group {
    /// Where it ends in `bytes`.
    std::size_t end = 0;
    std::uint32_t commands = 0;
    std::uint32_t db = 0;
    std::uint16_t slot = 0;
    /// Whether it needs a transaction.
    bool is_atomic = false;
    /// Whether it does no harm to run it again, together with all that has followed it.
    bool is_repeatable = true;
    /// Whether it is sent only when all before it has been answered.
    bool waits = false;

    /// The rest is the caller's: the records that it comes from, and whether it is the last group of those.
    bool ends_records = false;
    bool must_succeed = false;
    std::uint32_t records = 1;
    std::uint64_t line = 0;
  };

  [[nodiscard]] PaddedView bytes_of(std::size_t index) const {
    const std::size_t begin = index == 0 ? 0 : groups[index - 1].end;
    return bytes.view().slice(begin, groups[index].end - begin);
  }
  /// With MULTI and EXEC around it, if it needs those.
  void append_to(Buffer& out, std::size_t index, bool has_transactions = true) const;

  Buffer bytes;
  std::vector<Group> groups;
};

/// Sends any commands to a target, so that those of one key take effect in their order, and each once unless
/// it is repeatable. It follows redirects, waits out temporary refusals and mends lost links wherever that
/// keeps this promise, and throws an Error where it would not. For one thread at a time.
class Pipeline {
 public:
  /// Told once of each group, with the text of a refusal or with nothing. It may throw.
  using Handler = std::function<void(const CommandList::Group&, std::string_view refusal)>;

  /// `destination` must outlive it.
  Pipeline(Destination& destination, Handler handler);

  /// Returns while the latest commands are still under way.
  void send(CommandList list);
  /// Waits until all are answered.
  void drain();
  /// After `drain`: waits on each master that was written to since the last call, and throws if fewer than
  /// `count` of its replicas confirm.
  void wait_for_replicas(std::uint64_t count, std::int64_t timeout_ms);

 private:
  struct Trip {
    const CommandList* list;
    std::uint32_t index;
    std::uint16_t server;
    bool needs_asking = false;

    [[nodiscard]] const CommandList::Group& group() const { return list->groups[index]; }
  };
  struct MasterState {
    Buffer unsent;
    std::chrono::steady_clock::time_point used_at;
    /// Since the last `wait_for_replicas`: whether it was written to, and whether over a connection that has
    /// been closed since.
    bool has_writes = false;
    bool has_writes_on_closed_connection = false;
  };

  void queue(const Trip& trip);
  void flush();
  void settle_oldest();
  void succeed(const Trip& trip);
  [[nodiscard]] std::expected<void, resp::Reply> read_replies(const Trip& trip, bool& has_run);
  void send_again(const Trip& trip, bool may_have_run, const std::string& cause);
  /// Runs `action`; if it loses a link, all that is unanswered is in doubt.
  void guard(const std::function<void()>& action);
  void queue_backlog();
  [[nodiscard]] bool is_idle(std::size_t server) const;
  /// Requires that no reply is pending.
  void check_idle_connections();
  /// Returns nullopt, and closes the connection, if that has been lost.
  [[nodiscard]] std::optional<resp::Reply> try_call(std::size_t server, net::Connection::WordList arguments);

  ServerSession session_;
  Client client_;
  bool has_transactions_;
  LastingKeys* lasting_keys_;
  Handler handler_;
  std::map<std::size_t, MasterState> masters_;
  /// Those of which anything is unanswered, and their size.
  std::deque<CommandList> lists_;
  std::size_t list_bytes_ = 0;
  std::uint32_t db_ = 0;
  std::deque<Trip> unanswered_;

  /// What must go again, in order, with its keys and the first cause.
  std::vector<Trip> again_;
  std::set<std::string_view> keys_again_;
  std::optional<Error> trouble_;
  /// Earlier ones that wait their turn to go again.
  std::deque<Trip> backlog_;
  Backoff backoff_;
};

}  // namespace rdbkit::target
