#include "rdbkit/target/abilities.h"

#include <array>

#include "rdbkit/base/text.h"
#include "rdbkit/convert/payload.h"

namespace rdbkit::target {
namespace {

using net::info_field;
using resp::Reply;

constexpr std::string_view kProbeKey = "rdbkit:probe";

// Valkey gives itself out as Redis 7.2 too.
std::optional<rdb::Dialect> stated_dialect(std::string_view info) {
  const std::string_view valkey = info_field(info, "valkey_version");
  return valkey.empty() ? rdb::Dialect::of_release("redis", info_field(info, "redis_version"))
                        : rdb::Dialect::of_release("valkey", valkey);
}

// RESTORE checks a payload's version before its type, so one of an unknown type tells which it reads.
rdb::Dialect probed_dialect(net::Connection& server) {
  constexpr int kMostCommon = 9;
  int found = kMostCommon;
  for (const int version : {rdb::kValkeyVersion, 14, 13, 12, 11, 10, 9, 8, 7, 6}) {
    Buffer payload("\x64?");
    convert::seal_payload(payload, version);
    const Reply reply = server.ask({"RESTORE", kProbeKey, "1", payload.view()});
    if (reply.text.contains("Bad data format")) found = version;
    if (!reply.text.contains("payload version")) break;
  }
  rdb::Dialect dialect = rdb::Dialect::of_version(found).value_or(rdb::Dialect());
  dialect.name = fmt::format("a target that refuses INFO and is taken to read {} (--for names its server)",
                             dialect.name);
  dialect.has_modules = false;
  return dialect;
}

// Of two masters in the midst of an upgrade, what both read.
rdb::Dialect common_dialect(rdb::Dialect first, rdb::Dialect second) {
  if (first.version > second.version || (first.version == second.version && first.release > second.release))
    std::swap(first, second);
  return second.has(first.version) ? first : rdb::Dialect::of_server("redis-7.2");
}

bool has_own_modules(const Reply& list) {
  return std::ranges::any_of(list.items, [](const Reply& module) {
    return module.member("name").text != "vectorset" && module.member("name").text != "lua";
  });
}

}  // namespace

void Abilities::ask(net::Connection& server, std::string_view info, const Settings& settings) {
  constexpr std::uint64_t kDefaultBulkBytes = 512 * limits::kMiB;
  const std::optional<rdb::Dialect> stated = stated_dialect(info);
  if (!stated) has_mset = false;
  std::optional<rdb::Dialect> own = settings.dialect ? settings.dialect : stated;
  if (!own) own = probed_dialect(server);
  dialect = dialect.version == 0 ? *own : common_dialect(dialect, *own);
  const std::vector<Reply> replies = server.ask_all({{"MODULE", "LIST"},
                                                     {"CONFIG", "GET", "proto-max-bulk-len"},
                                                     {"CONFIG", "GET", "client-query-buffer-limit"},
                                                     {"MULTI"},
                                                     {"EXEC"}});
  has_modules_ = has_modules_ && has_own_modules(replies[0]);

  const std::optional<std::uint64_t> bulk = parse_number<std::uint64_t>(replies[1][1].text);
  knows_limits = knows_limits && bulk;
  max_string_bytes = std::min(max_string_bytes, bulk.value_or(kDefaultBulkBytes));
  // The query buffer holds what follows an argument too.
  const std::uint64_t buffered =
      parse_number<std::uint64_t>(replies[2][1].text).value_or(UINT64_MAX) - 64 * limits::kKiB;
  max_argument_bytes = std::min({max_argument_bytes.load(), max_string_bytes, buffered});

  has_transactions = has_transactions && !replies[3].is_error();
  if (!replies[3].is_error() && replies[4].is_error()) server.fail_reply("EXEC", replies[4]);
  if (!has_transactions) return;
  if (is_unavailable(try_out(server, std::to_array<std::string_view>({"RESTORE", kProbeKey, "0", ""}))))
    has_restore = false;
}

Abilities::Abilities(Client& client) {
  const Settings& settings = client.servers().settings();
  for (const std::size_t master : client.servers().masters()) {
    client.retry([&] {
      net::Connection& server = client.at(master);
      ask(server, client.servers().first_info(master), settings);
    });
  }
  if (settings.newest_dialect && dialect.has(settings.newest_dialect->version) &&
      dialect.version != settings.newest_dialect->version) {
    const bool has_lua_server_global = dialect.has_lua_server_global;
    dialect = *settings.newest_dialect;
    dialect.has_lua_server_global = has_lua_server_global;
  }
  dialect.has_modules = has_modules_ || settings.keeps_modules;
  clock_lead_ms = client.servers().get_min_clock_lead_ms().value_or(0);
  has_pexpiretime = dialect.release >= std::pair(7, 0);
  has_restore_options = !settings.is_legacy && dialect.release >= std::pair(3, 0);
  has_mset = has_mset && !settings.is_legacy && !client.servers().is_cluster();
}

Reply try_out(net::Connection& server, net::Connection::Words words) {
  const auto await_multi = [&] {
    if (const Reply opened = server.receive(); opened.is_error()) server.fail_reply("MULTI", opened);
  };
  // Were MULTI refused, any other command would run.
  const bool is_harmless = words.front() == "RESTORE" && words.back().empty();
  server.send({"MULTI"});
  if (!is_harmless) await_multi();
  server.send(words);
  server.send({"DISCARD"});
  if (is_harmless) await_multi();
  Reply reply = server.receive();
  if (server.receive().is_error()) {
    // That refusal has spoiled the transaction, so EXEC only ends it.
    server.call({"EXEC"});
  }
  return reply;
}

}  // namespace rdbkit::target
