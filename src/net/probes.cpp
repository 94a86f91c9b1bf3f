#include "rdbkit/net/probes.h"

#include "rdbkit/base/text.h"

namespace rdbkit::net {

DatabaseProbe probe_databases(Connection& server) {
  // Valkey's ACLs can deny single databases, so NOPERM ends the probe only beyond the default count.
  constexpr std::uint64_t kDefaultDbCount = 16;
  DatabaseProbe probe;
  probe.is_unbounded = !server.ask({"SELECT", "2147483647"}).is_error();
  for (std::uint64_t db = 1; !probe.is_unbounded; ++db) {
    const resp::Reply reply = server.ask({"SELECT", std::to_string(db)});
    if (is_passing(reply)) server.fail_reply("SELECT", reply);
    if (!reply.is_error()) {
      probe.dbs.push_back(db);
    } else if (reply.is_error("NOPERM") && db < kDefaultDbCount) {
      probe.is_restricted = true;
    } else {
      break;
    }
  }
  if (probe.is_unbounded || probe.dbs.size() > 1) server.require({"SELECT", "0"});
  return probe;
}

std::optional<std::int64_t> parse_time_ms(const resp::Reply& reply) {
  const auto seconds = parse_number<std::uint32_t>(reply[0].text);
  const auto microseconds = parse_number<std::uint32_t>(reply[1].text);
  if (!seconds || !microseconds) return std::nullopt;
  return std::int64_t{*seconds} * 1000 + *microseconds / 1000;
}

std::optional<ClockSample> sample_clock(Connection& server) {
  std::int64_t sent_at_ms = unix_time_ms();
  std::optional<std::int64_t> time_ms = parse_time_ms(server.ask({"TIME"}));
  if (!time_ms) {
    sent_at_ms = unix_time_ms();
    const resp::Reply info = server.ask({"INFO", "server"});
    const auto time_us = parse_number<std::int64_t>(info_field(info.text, "server_time_usec"));
    if (!time_us) return std::nullopt;
    time_ms = *time_us / 1000;
  }
  // The server read its clock during the round trip, so only a time outside that interval shows a skew.
  const std::int64_t received_at_ms = std::max(sent_at_ms, unix_time_ms());
  return ClockSample{*time_ms, *time_ms - std::clamp(*time_ms, sent_at_ms, received_at_ms)};
}

}  // namespace rdbkit::net
