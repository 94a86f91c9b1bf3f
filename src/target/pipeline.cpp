#include "rdbkit/target/pipeline.h"

#include <ranges>
#include <utility>

#include "rdbkit/base/text.h"
#include "rdbkit/resp/command.h"
#include "replicas.h"

namespace rdbkit::target {
namespace {

using resp::Reply;

// Enough for a long link. After a refusal, at most this much more has been written.
constexpr std::size_t kWindowBytes = 2 * limits::kMiB;

resp::Command first_command(const CommandList& list, std::size_t index) {
  resp::Command command;
  static_cast<void>(command.parse(list.bytes_of(index)));
  return command;
}

}  // namespace

void CommandList::append_to(Buffer& out, std::size_t index, bool has_transactions) const {
  const bool is_wrapped = groups[index].is_atomic && has_transactions;
  if (is_wrapped) out.append("*1\r\n$5\r\nMULTI\r\n");
  out.append(bytes_of(index));
  if (is_wrapped) out.append("*1\r\n$4\r\nEXEC\r\n");
}

Pipeline::Pipeline(Destination& destination, Handler handler)
    : session_(destination.servers(), destination.client().stop()),
      client_(destination.new_client()),
      has_transactions_(destination.abilities().has_transactions),
      lasting_keys_(destination.lasting_keys()),
      handler_(std::move(handler)),
      backoff_(session_.make_backoff()) {}

void Pipeline::send(CommandList list) {
  if (list.groups.empty()) return;
  if (std::ranges::any_of(std::views::keys(masters_), [&](std::size_t server) { return is_idle(server); }))
    drain();
  list_bytes_ += list.bytes.size();
  const CommandList& kept = lists_.emplace_back(std::move(list));
  for (std::uint32_t index = 0; index < kept.groups.size(); ++index) {
    const CommandList::Group& group = kept.groups[index];
    // Commands behind a SELECT that is refused would run in the wrong database.
    if (std::exchange(db_, group.db) != group.db || group.waits) drain();
    queue({&kept, index, static_cast<std::uint16_t>(session_.get_servers().owner(group.slot))});
  }
  guard([&] {
    flush();
    while (list_bytes_ > kWindowBytes && lists_.size() > 1 && again_.empty()) {
      while (!unanswered_.empty() && unanswered_.front().list == &lists_.front()) settle_oldest();
      if (!again_.empty()) break;
      list_bytes_ -= lists_.front().bytes.size();
      lists_.pop_front();
    }
  });
  if (!again_.empty()) drain();
}

void Pipeline::queue(const Trip& trip) {
  Buffer& unsent = masters_[trip.server].unsent;
  if (trip.needs_asking) unsent.append("*1\r\n$6\r\nASKING\r\n");
  trip.list->append_to(unsent, trip.index, has_transactions_);
  unanswered_.push_back(trip);
}

void Pipeline::flush() {
  for (auto& [server, master] : masters_) {
    if (master.unsent.empty()) continue;
    if (master.has_writes && !session_.is_connected(server)) master.has_writes_on_closed_connection = true;
    net::Connection& connection = session_.connect(server, unanswered_.back().group().db);
    master.has_writes = true;
    master.used_at = std::chrono::steady_clock::now();
    connection.write(master.unsent.view());
    master.unsent.clear();
  }
}

bool Pipeline::is_idle(std::size_t server) const {
  // Half of the smallest `timeout` that a server can have.
  constexpr std::chrono::milliseconds kMaxIdleTime{500};
  return session_.is_connected(server) &&
         std::chrono::steady_clock::now() - masters_.at(server).used_at > kMaxIdleTime;
}

// If the server has closed an idle connection, a PING finds that out before a write could be left in doubt.
void Pipeline::check_idle_connections() {
  for (auto& [server, master] : masters_) {
    if (is_idle(server) && try_call(server, {"PING"})) master.used_at = std::chrono::steady_clock::now();
  }
}

std::optional<Reply> Pipeline::try_call(std::size_t server, net::Connection::WordList arguments) {
  try {
    return session_.get_connection(server).call(arguments);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::link) throw;
    session_.disconnect(server);
    return std::nullopt;
  }
}

// The error is the first error reply. `has_run` tells whether any command of the group has taken effect.
std::expected<void, Reply> Pipeline::read_replies(const Trip& trip, bool& has_run) {
  net::Connection& server = session_.get_connection(trip.server);
  const CommandList::Group& group = trip.group();
  std::expected<void, Reply> result;
  const auto read = [&](std::uint64_t count, bool runs) {
    for (; count > 0; --count) {
      auto reply = resp::skip_reply(server);
      has_run = has_run || (runs && reply);
      if (result) result = std::move(reply);
    }
  };
  read(trip.needs_asking ? 1 : 0, false);
  if (!group.is_atomic || !has_transactions_) [[likely]] {
    read(group.commands, true);
    return result;
  }
  read(1 + group.commands, false);
  Reply results = resp::read_reply_header(server);
  if (results.kind == Reply::Kind::array) read(static_cast<std::uint64_t>(results.number), true);
  if (!results.is_error() || !result) return result;
  return std::unexpected(Reply::error(resp::cause_of_abort(results)));
}

void Pipeline::settle_oldest() {
  Trip trip = unanswered_.front();
  bool has_run = false;
  const auto result = read_replies(trip, has_run);
  const Reply* const error = result ? nullptr : &result.error();
  unanswered_.pop_front();
  if (!error && again_.empty()) [[likely]] {
    backoff_.renew();
    backoff_.reset_disconnect_count();
    return succeed(trip);
  }
  const resp::Command command = first_command(*trip.list, trip.index);
  const net::Connection& server = session_.get_connection(trip.server);
  if (const auto route =
          error ? session_.route_retry(*error, trip.server, trip.group().slot) : std::nullopt) {
    trip.needs_asking = route->needs_asking;
    trip.server = static_cast<std::uint16_t>(route->server);
    if (!trouble_)
      trouble_ = server.refusal(command.view(0), *error, "", {.db = trip.group().db, .key = command.view(1)});
    return send_again(trip, has_run, trouble_->what());
  }
  // It has overtaken an earlier command of its key, and so must follow that once more.
  if (keys_again_.contains(command.view(1)) && trouble_) return send_again(trip, has_run, trouble_->what());
  if (!error) return succeed(trip);
  handler_(trip.group(),
           fmt::format("{} refused {} of \"{}\": {}", server.name(),
                       trip.group().commands > 1 ? "a command" : std::string_view(command.view(0)),
                       printable_key(command.view(1)), resp::without_arguments(error->text)));
}

void Pipeline::succeed(const Trip& trip) {
  if (lasting_keys_ != nullptr) lasting_keys_->note(trip.list->bytes_of(trip.index), trip.group().db);
  handler_(trip.group(), {});
}

void Pipeline::send_again(const Trip& trip, bool may_have_run, const std::string& cause) {
  const resp::Command command = first_command(*trip.list, trip.index);
  if (may_have_run && !trip.group().is_repeatable) {
    fail(ErrorKind::refused,
         "{}; commands for \"{}\" may have run, and would add their data twice if they were sent again",
         cause, printable_key(command.view(1)));
  }
  again_.push_back(trip);
  keys_again_.insert(command.view(1));
}

void Pipeline::guard(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    session_.recover_or_rethrow(error, backoff_);
    trouble_ = error;
    for (MasterState& master : std::views::values(masters_)) master.unsent.clear();
    for (const Trip& trip : std::exchange(unanswered_, {})) send_again(trip, true, error.what());
  }
}

// A few at a time, and fewer after each lost link, so that a bad link still gets something confirmed.
void Pipeline::queue_backlog() {
  constexpr std::size_t kMostTrips = 4096;
  const std::optional<Error> trouble = std::exchange(trouble_, std::nullopt);
  if (trouble && !backoff_.pause(session_.get_stop())) throw Error(*trouble);
  check_idle_connections();
  backlog_.insert_range(backlog_.begin(), again_);
  again_.clear();
  keys_again_.clear();
  for (std::size_t left = kMostTrips >> std::min<std::int64_t>(3 * backoff_.get_disconnect_count(), 12);
       left > 0 && !backlog_.empty(); --left, backlog_.pop_front()) {
    Trip& trip = backlog_.front();
    if (!trip.needs_asking)
      trip.server = static_cast<std::uint16_t>(session_.get_servers().owner(trip.group().slot));
    queue(trip);
  }
}

void Pipeline::drain() {
  do {
    guard([&] {
      flush();
      while (!unanswered_.empty()) settle_oldest();
    });
    queue_backlog();
  } while (!unanswered_.empty());
  // The latest may not be queued whole yet.
  for (; lists_.size() > 1; lists_.pop_front()) list_bytes_ -= lists_.front().bytes.size();
}

void Pipeline::wait_for_replicas(std::uint64_t count, std::int64_t timeout_ms) {
  for (auto& [server, master] : masters_) {
    if (!std::exchange(master.has_writes, false)) continue;
    // WAIT covers only the writes of its own connection.
    const bool can_use_wait =
        !std::exchange(master.has_writes_on_closed_connection, false) && session_.is_connected(server);
    const std::optional<Reply> reply =
        can_use_wait ? try_call(server, {"WAIT", std::to_string(count), std::to_string(timeout_ms)})
                     : std::nullopt;
    if (reply && reply->is_error()) session_.get_connection(server).fail_reply("WAIT", *reply);
    // Without WAIT, a replica acknowledges its offset only once a second.
    constexpr std::int64_t kAckIntervalMs = 1100;
    const std::chrono::milliseconds offset_timeout =
        timeout_ms == 0 ? client_.servers().settings().uri.link.read_timeout
                        : std::chrono::milliseconds(timeout_ms + kAckIntervalMs);
    const std::uint64_t confirmed = reply ? static_cast<std::uint64_t>(reply->number)
                                          : wait_for_replica_offsets(client_, server, count, offset_timeout);
    if (confirmed < count)
      fail(ErrorKind::refused, "only {} of {} replicas of {} have confirmed within {} ms", confirmed, count,
           client_.at(server).name(), timeout_ms);
  }
}

}  // namespace rdbkit::target
