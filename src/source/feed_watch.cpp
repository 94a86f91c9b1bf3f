// Asks the source for its own offset, which no delay on the replication link can hide.
#include <utility>

#include "rdbkit/base/clock.h"
#include "rdbkit/base/text.h"
#include "rdbkit/source/feed.h"

namespace rdbkit::source {

using namespace std::chrono_literals;

void Feed::watch() {
  constexpr unsigned kSamplesPerSlotCheck = 5;
  constexpr unsigned kSamplesPerMasterCheck = 10;
  std::unique_ptr<net::Connection> server;
  try {
    for (std::uint64_t link = 0, samples = 0;; ++samples) {
      stop_.sleep(100ms);
      try {
        if (links_ == 0) continue;
        if (samples % kSamplesPerMasterCheck == 0) static_cast<void>(follows_master(stop_));
        if (!server || link != links_) {
          link = links_;
          server = std::make_unique<net::Connection>(endpoint(), shard_.link, stop_);
        }
        if (!is_unwatched_) is_unwatched_ = !sample(*server);
        if (samples % kSamplesPerSlotCheck == 0) shard_.check_slots(*server);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::link && error.kind() != ErrorKind::refused) throw;
        server.reset();
      }
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::interrupted) settings_.on_failure(std::current_exception());
  }
}

bool Feed::follows_master(const Stop& stop) {
  if (!shard_.may_fail_over || shard_.link.reads_from_replica) return true;
  const bool is_master = shard_.locate(stop).name() == endpoint().name();
  if (!is_master) must_reconnect_ = true;
  return is_master;
}

std::optional<std::int64_t> Feed::get_last_client_deletion_ms() const {
  const std::int64_t at_ms = last_client_deletion_ms_;
  return at_ms < 0 ? std::nullopt : std::optional(at_ms);
}

// Expiry and eviction are replicated as deletions too, but are not counted as calls.
void Feed::count_client_deletions(std::string_view command_stats) {
  std::uint64_t count = 0;
  for (const std::string_view name : split("del unlink getdel delex delifeq hdel hgetdel", " ")) {
    const auto fields = split(net::info_field(command_stats, fmt::format("cmdstat_{}", name)), "=,");
    if (fields.size() > 1) count += parse_number<std::uint64_t>(fields[1]).value_or(0);
  }
  const std::optional<std::uint64_t> previous = std::exchange(client_deletion_count_, count);
  if (previous != count) last_client_deletion_ms_ = previous ? unix_time_ms() : 0;
}

bool Feed::sample(net::Connection& server) {
  const std::int64_t asked_at_ms = unix_time_ms();
  const std::string own_replid = replid();
  const std::vector<resp::Reply> replies =
      server.ask_all({{"INFO", "replication"}, {"INFO", "commandstats"}, {"INFO", "server"}});
  const resp::Reply& info = replies[0];
  std::optional<std::uint64_t> offset =
      parse_number<std::uint64_t>(net::info_field(info.text, "master_repl_offset"));
  if (net::is_passing(info)) return true;
  if (!offset) offset = offset_in_role(server.call({"ROLE"}));
  if (!offset) return false;
  // The offset of another history says nothing of ours, and the replication connection may only be stalled.
  if (const std::string_view server_replid = net::info_field(info.text, "master_replid");
      !server_replid.empty() && !own_replid.empty() && server_replid != own_replid) {
    if (own_replid == replid()) must_reconnect_ = true;
    return true;
  }
  if (net::info_field(info.text, "role") == "master" && !replies[1].is_error())
    count_client_deletions(replies[1].text);
  is_shutting_down_ = !net::info_field(replies[2].text, "shutdown_in_milliseconds").empty();
  timeline_.add({*offset, asked_at_ms, unix_time_ms()});
  if (const auto bytes = parse_number<std::uint64_t>(net::info_field(info.text, "repl_backlog_size")))
    warn_of_backlog(*bytes);
  return true;
}

void Feed::warn_of_backlog(std::uint64_t backlog_bytes) {
  constexpr std::uint64_t kWantedSeconds = 60;
  const Timeline::Sample now = timeline_.latest();
  if (!rate_base_ || now.offset < rate_base_->offset) rate_base_ = now;
  const auto passed_ms =
      static_cast<std::uint64_t>(std::max<std::int64_t>(now.asked_at_ms - rate_base_->asked_at_ms, 0));
  if (passed_ms < 1000 || has_warned_) return;
  const std::uint64_t rate = (now.offset - rate_base_->offset) * 1000 / passed_ms;
  rate_base_ = now;
  if (rate * kWantedSeconds <= backlog_bytes) return;
  has_warned_ = true;
  settings_.warn(
      fmt::format("the backlog of {} holds {}, about {} s of its writes; after a longer break, this job "
                  "would need a new snapshot. Raise its repl-backlog-size",
                  shard_.name, byte_size(backlog_bytes), backlog_bytes / rate));
}

}  // namespace rdbkit::source
