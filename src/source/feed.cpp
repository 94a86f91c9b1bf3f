// The link itself. The watch on the source's offset is in feed_watch.cpp.
#include "rdbkit/source/feed.h"

#include <utility>

#include "psync.h"
#include "rdbkit/base/clock.h"
#include "rdbkit/base/text.h"

namespace rdbkit::source {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using net::info_field;

[[noreturn]] void fail_to_resume(const std::string& server, std::uint64_t offset, std::string_view reason) {
  fail(ErrorKind::no_resume, "{} cannot go on from offset {} without a new snapshot: {}", server, offset,
       reason);
}

constexpr std::string_view kBacklogAdvice =
    "its backlog no longer reaches back that far (repl-backlog-size; a link that it dropped points to "
    "client-output-buffer-limit replica)";

}  // namespace

Feed::Feed(Shard shard, FeedSettings settings, std::optional<StreamPosition> from, StreamHistory history,
           std::shared_ptr<io::SpillFile> snapshot, io::Spool& spool, const Stop& stop)
    : shard_(std::move(shard)),
      settings_(std::move(settings)),
      snapshot_(std::move(snapshot)),
      stop_(&stop),
      log_(settings_.memory_bytes, spool),
      history_(std::move(history)) {
  if (from) {
    replid_ = from->replid;
    last_write_offset_ = std::min(from->last_write_offset, from->get_applied_offset());
    log_.start_at(first_offset_ = from->offset);
  }
  if (!settings_.log_path.empty()) {
    log_files_.emplace(settings_.log_path, spool);
    for (LogFiles::Segment& segment : log_files_->open_segments(from)) {
      if (segment.replid != replid_ && segment.begin > first_offset_) history_[replid_] = segment.begin;
      replid_ = segment.replid;
      log_.adopt(segment.begin, std::move(segment.file));
    }
    log_.write_through([this](std::uint64_t offset) { return log_files_->create_segment(replid(), offset); });
  }
  receiver_ = std::jthread([this] { run(); });
  watcher_ = std::jthread([this] { watch(); });
}

Feed::~Feed() { close(); }

void Feed::close(bool keeps_files) {
  stop_.request();
  if (!receiver_.joinable()) return;
  receiver_.join();
  watcher_.join();
  if (keeps_files && log_files_ && log_.has_unreleased_bytes()) log_files_->keep_segments();
}

StreamHistory Feed::get_history() const {
  const std::lock_guard lock(mutex_);
  return history_;
}

// Asking for a part of the stream that the server lacks would make it fork for nothing.
void Feed::check_history(const std::string& server, std::string_view info) {
  if (info_field(info, "role") != "master" || info_field(info, "loading") != "0" ||
      info_field(info, "master_replid").empty())
    return;
  if (const std::string own_replid = replid(); info_field(info, "master_replid") != own_replid) {
    if (info_field(info, "master_replid2") != own_replid)
      fail_to_resume(server, log_.end(), "it has restarted, or has another history");
    const std::uint64_t fork_offset = net::info_number(info, "second_repl_offset") - 1;
    if (log_.end() > fork_offset && has_begun_) {
      has_forked_ = true;
      throw HistoryFork(fmt::format("{} took over at offset {}", server, fork_offset));
    }
    if (last_write_offset_ > fork_offset)
      fail_to_resume(server, first_offset_, "it took over without the old master's last writes");
    // The old master's last commands were never applied, or were only pings.
    if (log_.end() > fork_offset) log_.start_at(first_offset_ = std::min(first_offset_, fork_offset));
    const std::lock_guard lock(mutex_);
    history_[own_replid] = fork_offset;
  }
  if (log_.end() + 1 < net::info_number(info, "repl_backlog_first_byte_offset"))
    fail_to_resume(server, log_.end(), kBacklogAdvice);
}

bool Feed::has_begun(std::chrono::milliseconds timeout) const {
  if (beginning_.wait_for(timeout) != std::future_status::ready) return false;
  beginning_.get();
  return true;
}

std::string Feed::replid() const {
  const std::lock_guard lock(mutex_);
  return replid_;
}

net::Endpoint Feed::endpoint() const {
  const std::lock_guard lock(mutex_);
  return endpoint_;
}

std::string Feed::info() const {
  const std::lock_guard lock(mutex_);
  return info_;
}

void Feed::release(std::uint64_t offset) {
  log_.release(offset);
  timeline_.release(offset);
}

void Feed::stay_linked() {
  auto since = Clock::now();
  for (std::int64_t failures = 1;; ++failures) {
    try {
      must_reconnect_ = false;
      net::Connection server(shard_.locate(stop_), shard_.link, stop_);
      follow(server);
    } catch (const Error& error) {
      if (std::exchange(is_following_, false)) failures = 0;
      if (failures == 0) since = Clock::now();
      // A snapshot that was cut off is the caller's to take again.
      if (error.kind() != ErrorKind::link || (!has_begun_ && snapshot_)) throw;
      const std::int64_t attempts = has_begun_ ? settings_.attempts : shard_.link.attempts;
      if (attempts > 0 && failures >= attempts &&
          (!shard_.may_fail_over || Clock::now() - since > shard_.link.read_timeout)) {
        throw SourceLost(fmt::format("lost the source: {} (tried {} times)", error.what(), failures));
      }
      shard_.link.on_retry(error.what());
    }
    stop_.sleep(failures == 0 ? 20ms : shard_.link.retry_interval);
  }
}

void Feed::run() {
  try {
    stay_linked();
  } catch (const Error& error) {
    if (!has_begun_) begun_.set_exception(std::current_exception());
    log_.close(std::current_exception());
    const bool can_wait = error.kind() == ErrorKind::link || error.kind() == ErrorKind::no_resume ||
                          error.kind() == ErrorKind::interrupted;
    if (has_begun_ && !can_wait) settings_.on_failure(std::current_exception());
  } catch (...) {
    settings_.on_failure(std::current_exception());
  }
}

void Feed::greet(net::Connection& server) {
  const std::int64_t asked_at_ms = unix_time_ms();
  const resp::Reply reply = server.ask({"INFO"});
  const std::string info = reply.is_error() ? "" : reply.text;
  clock_lead_ms_ = net::clock_lead_ms(info);
  shard_.check_slots(server);
  if (!snapshot_) check_history(server.name(), info);
  if (const auto offset = parse_number<std::uint64_t>(info_field(info, "master_repl_offset"))) {
    timeline_.add({*offset, asked_at_ms, unix_time_ms()});
  } else if (snapshot_) {
    timeline_.add({0, asked_at_ms, asked_at_ms});
  }
  const std::lock_guard lock(mutex_);
  endpoint_ = server.endpoint();
  info_ = info;
  ++links_;
}

void Feed::follow(net::Connection& server) {
  greet(server);
  const StreamStart start = start_stream(server, shard_.link, snapshot_ ? "" : replid(), log_.end(), stop_);
  if (start.has_snapshot && !snapshot_)
    fail_to_resume(server.name(), log_.end(), fmt::format("it has restarted, or {}", kBacklogAdvice));
  if (start.has_snapshot) {
    try {
      receive_snapshot(server, [&](std::string_view bytes) { snapshot_->append(bytes); });
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::link) throw;
      throw error.with_advice("; a busy source drops a replica at its client-output-buffer-limit");
    }
    snapshot_.reset();
    log_.start_at(first_offset_ = start.offset);
  }
  if (const std::lock_guard lock(mutex_); !start.replid.empty() && start.replid != replid_) {
    if (!start.has_snapshot) history_.try_emplace(replid_, log_.end());
    replid_ = start.replid;
    log_.end_segment();
  }
  if (!std::exchange(has_begun_, true)) begun_.set_value();
  drain(server);
}

// FAILOVER promotes the first replica whose acknowledged offset equals the master's, so ours stays one byte
// short. WAIT is not affected, because its GETACK follows the writes that it waits for. SHUTDOWN waits for
// the exact offset.
std::uint64_t Feed::get_acknowledged_offset() const {
  const std::uint64_t confirmed = confirmed_;
  return is_shutting_down_ ? confirmed : std::max<std::uint64_t>(confirmed, 2) - 1;
}

void Feed::drain(net::Connection& server) {
  constexpr auto kPoll = 20ms;
  const auto began = Clock::now();
  auto heard = began;
  auto acknowledged_at = began - settings_.heartbeat;
  std::uint64_t acknowledged = 0;
  for (bool has_heard = false;;) {
    if (must_reconnect_) fail(ErrorKind::link, "{} is no longer the source's master", server.name());
    const auto now = Clock::now();
    // A source sends nothing until it has an ACK, and overlooks one that comes before it has seen its child
    // end.
    const auto pause = get_acknowledged_offset() != acknowledged || (!has_heard && now - began < 1s)
                           ? kPoll / 2
                           : settings_.heartbeat;
    if (now - acknowledged_at >= pause) {
      acknowledged_at = now;
      server.send({"REPLCONF", "ACK", std::to_string(acknowledged = get_acknowledged_offset())});
    }
    if (server.has_input(kPoll)) {
      static_cast<void>(server.peek(1));
      const std::size_t size = server.buffered();
      log_.append({server.take(size), size});
      heard = now;
      has_heard = is_following_ = true;
      continue;
    }
    // A source that drops us at once each time is not followed.
    is_following_ = is_following_ || now - began > 5 * kPoll;
    if (is_unwatched_ && now - began > 1500ms)
      timeline_.add({log_.end(), unix_time_ms() - 2 * kPoll.count(), unix_time_ms()});
    if (const auto limit = shard_.link.read_timeout; limit > 0ms && now - heard > limit) {
      fail(ErrorKind::link, "{} timed out: it was silent for {} ms", server.name(), limit.count());
    }
  }
}

}  // namespace rdbkit::source
