#include "source_options.h"

#include <algorithm>
#include <array>
#include <climits>

#include "rdbkit/base/error.h"

namespace rdbkit::cli {
namespace {

using Takes = Option::Takes;

constexpr auto kSourceOptions = std::to_array<Option>({
    {"scan", 0, Takes::nothing, "",
     "read a server with SCAN and DUMP, where PSYNC is forbidden; the copy is not from one instant", true},
    {"base-only", 0, Takes::nothing, "", "read only the base of an AOF, without the commands logged since"},
    {"psync-command", 0, Takes::value, "NAME", "the name of PSYNC, on a server that has renamed it"},
    {"single-shard", 0, Takes::nothing, "", "read only the cluster node that a redis:// source names"},
    {"address-map", 0, Takes::list, "FROM=TO",
     "connect to TO where a cluster or a sentinel announces FROM; each is HOST[:PORT]"},
    {"max-bytes-per-sec", 0, Takes::value, "SIZE",
     "limit the bytes written to a target, or else those read from servers"},
    {"max-keys-per-sec", 0, Takes::value, "N",
     "limit the keys or commands written to a target, and the keys read in a scan"},
});

net::LinkSettings default_link(Side side, const Conf& conf) {
  const std::string prefix = side == Side::source ? "source_" : "target_";
  const auto small_number = [&](std::string_view key, std::int64_t otherwise) {
    return static_cast<int>(std::min<std::int64_t>(conf.number(key, otherwise, 0), INT_MAX));
  };
  net::LinkSettings link;
  link.password_variable = side == Side::source ? "RDBKIT_SOURCE_PASSWORD" : "RDBKIT_TARGET_PASSWORD";
  link.credentials.password = environment(link.password_variable.c_str());
  link.connect_timeout = link.read_timeout =
      std::chrono::milliseconds(small_number("timeout", link.read_timeout.count()));
  link.send_buffer_bytes = small_number("snd_buf", 0);
  link.receive_buffer_bytes = small_number("rcv_buf", 0);
  link.attempts = conf.number("retries", link.attempts, INT_MIN);
  link.retry_interval =
      std::chrono::milliseconds(small_number("retry_interval", link.retry_interval.count()));
  link.scans = conf.flag("enable_scan", false);
  link.scan_step = static_cast<std::uint64_t>(conf.number("scan_step", 512, 1));
  link.tls.keystore_path = conf.text(prefix + "keystore_path").value_or("");
  link.tls.keystore_password = conf.text(prefix + "keystore_pass").value_or("");
  link.tls.trusts_system = conf.flag(prefix + "default_truststore", true);
  return link;
}

// A copy of one shard would look like a complete migration.
net::SingleShardPolicy get_single_shard_policy(const Session& session) {
  if (session.arguments().has("single-shard")) return net::SingleShardPolicy::accept;
  return session.tool() == "rmt" || session.tool() == "rst" ? net::SingleShardPolicy::reject
                                                            : net::SingleShardPolicy::accept_own_address;
}

void read_address_map(const Arguments& arguments, net::LinkSettings& link) {
  for (const std::string_view mapping : arguments.values("address-map")) {
    const std::size_t equals = mapping.find('=');
    const auto from = net::Endpoint::parse(mapping.substr(0, equals), 0);
    const auto to = net::Endpoint::parse(mapping.substr(equals + 1), 0);
    if (equals == std::string_view::npos || !from || !to)
      fail_value("address-map", mapping, "HOST[:PORT]=HOST[:PORT]");
    link.address_map[from->name()] = *to;
  }
}

}  // namespace

OptionGroup source_options() { return {"Sources", kSourceOptions}; }

OptionGroup link_options() { return {"Servers", std::span(kSourceOptions).subspan(2)}; }

source::FeedSettings feed_settings(const net::LinkSettings& link, const Conf& conf) {
  // Unless the user has chosen a number, a job that has begun waits as long for a source as for a reply.
  const bool is_chosen = conf.text("retries") || link.attempts != net::LinkSettings().attempts;
  return {.heartbeat = std::chrono::milliseconds(conf.number("heartbeat", 1000, 1)),
          .attempts = is_chosen
                          ? link.attempts
                          : link.read_timeout / std::max(link.retry_interval, std::chrono::milliseconds(1))};
}

net::Uri server_uri(const std::string& text, Side side, Session& session) {
  const Arguments& arguments = session.arguments();
  net::Uri uri = net::parse_uri(text, default_link(side, session.conf()));
  net::LinkSettings& link = uri.link;
  link.on_retry = [&session](std::string_view cause) { session.tell_of_retry(cause); };
  link.scans = link.scans || arguments.has("scan");
  link.psync_command = arguments.value("psync-command").value_or(link.psync_command);
  link.max_bytes_per_second = arguments.size("max-bytes-per-sec").value_or(link.max_bytes_per_second);
  link.max_keys_per_second = arguments.number("max-keys-per-sec").value_or(0);
  read_address_map(arguments, link);
  const std::span<const std::string> dbs = arguments.values("db");
  link.reads_only_db_zero =
      !dbs.empty() && std::ranges::all_of(dbs, [](const std::string& db) { return db == "0"; });
  if (side == Side::source) link.single_shard = get_single_shard_policy(session);
  return uri;
}

std::vector<source::Origin> origins_of(std::span<const std::string> names, Session& session,
                                       bool limits_snapshots) {
  if (std::ranges::count(names, "-") > 1) fail(ErrorKind::usage, "stdin can be read only once");
  std::vector<source::Origin> origins;
  for (const std::string& name : names) {
    if (const auto path = net::file_path_of(name); path || !net::is_uri(name)) {
      origins.emplace_back(path.value_or(name));
    } else {
      net::Uri uri = server_uri(name, Side::source, session);
      if (!limits_snapshots && !uri.link.scans)
        uri.link.max_bytes_per_second = net::parse_uri(name, {}).link.max_bytes_per_second;
      origins.emplace_back(std::move(uri));
    }
  }
  return origins;
}

}  // namespace rdbkit::cli
