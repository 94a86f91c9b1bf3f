#include "rdbkit/net/info.h"

#include <algorithm>
#include <array>

#include "rdbkit/base/clock.h"
#include "rdbkit/base/text.h"

namespace rdbkit::net {

std::string_view info_field(std::string_view info, std::string_view field) {
  for (const std::string_view line : split(info, "\r\n")) {
    if (line.starts_with(field) && line.substr(field.size()).starts_with(':'))
      return line.substr(field.size() + 1);
  }
  return "";
}

std::uint64_t info_number(std::string_view info, std::string_view field) {
  return parse_number<std::uint64_t>(info_field(info, field)).value_or(0);
}

std::uint64_t failed_commands(std::string_view info) {
  // Clients try these out as they connect, and EXEC fails only where nothing has run.
  constexpr std::array<std::string_view, 8> kHarmless = {"auth", "client",   "cluster", "config",
                                                         "exec", "function", "hello",   "module"};
  std::uint64_t count = 0;
  for (const std::string_view line : split(info, "\r\n")) {
    // cmdstat_xgroup|create:calls=3,usec=9,usec_per_call=3.00,rejected_calls=0,failed_calls=1
    const std::vector<std::string_view> words = split(line.substr(line.find('_') + 1), "|:=,");
    const auto field = std::ranges::find(words, "failed_calls");
    if (words.end() - field < 2 || std::ranges::find(kHarmless, words.front()) != kHarmless.end()) continue;
    count += parse_number<std::uint64_t>(field[1]).value_or(0);
  }
  return count;
}

std::map<std::uint64_t, rdb::TableSizes> keyspace_in(std::string_view info) {
  std::map<std::uint64_t, rdb::TableSizes> dbs;
  for (const std::string_view line : split(info, "\r\n")) {
    if (!line.starts_with("db")) continue;
    // db0:keys=7,expires=2,avg_ttl=0
    std::vector<std::string_view> words = split(line.substr(2), ":=,");
    words.resize(5);
    const auto number = [&](std::size_t index) { return parse_number<std::uint64_t>(words[index]); };
    if (const auto db = number(0)) dbs[*db] = {number(2).value_or(0), number(4).value_or(0)};
  }
  return dbs;
}

std::int64_t clock_lead_ms(std::string_view info) {
  // Less than this may be the reply's own delay.
  constexpr std::int64_t kNoiseMs = 500;
  const auto time_us = parse_number<std::int64_t>(info_field(info, "server_time_usec"));
  const std::int64_t lead_ms = time_us ? *time_us / 1000 - unix_time_ms() : 0;
  return std::abs(lead_ms) < kNoiseMs ? 0 : lead_ms;
}

std::vector<Replica> replicas_in(std::string_view info) {
  std::vector<Replica> replicas;
  for (const std::string_view line : split(info, "\r\n")) {
    // slave0:ip=10.0.0.2,port=6379,state=online,offset=14,lag=0
    const std::vector<std::string_view> parts = split(line, "=,");
    if (parts.size() >= 8 && parts[0].ends_with(":ip") && parts[3] != "0" && parts[5] == "online")
      replicas.push_back(
          {std::string(parts[1]), std::string(parts[3]), parse_number<std::uint64_t>(parts[7]).value_or(0)});
  }
  return replicas;
}

}  // namespace rdbkit::net
