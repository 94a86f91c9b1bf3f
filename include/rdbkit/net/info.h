#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "rdbkit/rdb/record.h"

/// What a reply to INFO says.
namespace rdbkit::net {

/// The value of one line of INFO's reply; empty if it is missing.
[[nodiscard]] std::string_view info_field(std::string_view info, std::string_view field);
/// The same as a number; 0 if it is missing.
[[nodiscard]] std::uint64_t info_number(std::string_view info, std::string_view field);

[[nodiscard]] inline bool is_cluster_node(std::string_view info) {
  return info_number(info, "cluster_enabled") == 1;
}

/// How many commands on data have run and failed, by `INFO commandstats` of Redis 6.2 or later.
[[nodiscard]] std::uint64_t failed_commands(std::string_view info);

/// The databases that a reply to INFO lists, which are those that have keys.
[[nodiscard]] std::map<std::uint64_t, rdb::TableSizes> keyspace_in(std::string_view info);
/// How far the clock in a reply to INFO, which has just come, is ahead of ours; 0 if it does not tell.
[[nodiscard]] std::int64_t clock_lead_ms(std::string_view info);

struct Replica {
  std::string host;
  std::string port;
  std::uint64_t offset;
};
/// The servers that are online as its replicas. Tools that follow it, such as ours, are left out.
[[nodiscard]] std::vector<Replica> replicas_in(std::string_view info);

}  // namespace rdbkit::net
