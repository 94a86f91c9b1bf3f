#include "target_options.h"

#include <fmt/format.h>

#include <array>

#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/cli/shared_options.h"
#include "rdbkit/cluster/survey.h"
#include "rdbkit/io/file.h"
#include "source_options.h"

namespace rdbkit::cli {
namespace {

using Takes = Option::Takes;
using target::OnExisting;

// The file only tells whom to ask, since the cluster may have changed since.
net::Uri uri_of_nodes(const std::string& path, Session& session) {
  net::Uri uri = server_uri("redis-cluster://localhost", Side::target, session);
  uri.endpoints.clear();
  for (cluster::Node& node : read_nodes_conf(path)) {
    if (node.is_unusable) continue;
    if (node.address.host.empty()) node.address.host = "127.0.0.1";
    std::ranges::copy(cluster::ways_to(node, uri.link), std::back_inserter(uri.endpoints));
  }
  if (uri.endpoints.empty()) fail(ErrorKind::config, "{} names no node that can be reached", path);
  return uri;
}

net::Uri target_uri(Session& session) {
  const Arguments& arguments = session.arguments();
  if (arguments.has("migrate") == arguments.has("config"))
    fail(ErrorKind::usage, "name one target: -m URI, or -c nodes.conf");
  if (const auto path = arguments.value("config")) return uri_of_nodes(*path, session);
  const std::string text = arguments.required("migrate");
  if (!net::is_uri(text) || net::file_path_of(text))
    fail_value("migrate", text, "a server's URI, such as redis://host:6379");
  net::Uri uri = server_uri(text, Side::target, session);
  for (const std::string& warning : uri.warnings) session.warn(warning);
  return uri;
}

}  // namespace

OptionGroup target_options() {
  static constexpr auto kOptions = std::to_array<Option>({
      {"migrate", 'm', Takes::value, "URI", "the target: a server, any node of a cluster, or sentinels",
       true},
      {"config", 'c', Takes::value, "FILE", "the target is the cluster of this nodes.conf", true},
      {"replace", 'r', Takes::nothing, "", "replace the keys that the target has already", true},
      {"skip-existing", 0, Takes::nothing, "", "keep the keys that the target has already, and exit 0", true},
      {"functions", 0, Takes::nothing, "", "replace function libraries, even when only some keys are copied"},
      {"legacy", 'l', Takes::nothing, "", "the target's RESTORE lacks REPLACE, as before Redis 3.0"},
      {"verify", 0, Takes::nothing, "", "compare afterwards, as rvt does", true},
      {"allow-loss", 0, Takes::nothing, "",
       "go on without what the target cannot hold or evicts, and count it", true},
      {"for", 0, Takes::value, "SERVER", "what the target is, such as redis-7.4, if it will not say"},
      {"keep-modules", 0, Takes::nothing, "",
       "the target has the source's modules, though it will not list them"},
  });
  return {"Target", kOptions};
}

target::Settings target_settings(Session& session, const filter::Rules& rules) {
  const Arguments& arguments = session.arguments();
  if (arguments.has("replace") && arguments.has("skip-existing"))
    fail(ErrorKind::usage, "--replace and --skip-existing exclude each other");
  target::Settings settings = {
      .uri = target_uri(session),
      .on_duplicate = duplicate_policy(arguments),
      .allow_loss = arguments.has("allow-loss"),
      .is_verified = arguments.has("verify"),
      .is_legacy = arguments.has("legacy"),
      .keeps_modules = arguments.has("keep-modules"),
      .batch_size = static_cast<std::size_t>(session.conf().number("batch_size", 128, 1)),
      .now_ms = session.now_ms(),
      .warn = [&session](const std::string& text) { session.warn_now(text); },
      .board = session.board(),
  };
  if (arguments.has("replace") || arguments.has("mirror")) settings.on_existing_key = OnExisting::replace;
  if (arguments.has("skip-existing")) settings.on_existing_key = OnExisting::skip;
  // Whoever restores some keys does not mean to roll the code back.
  settings.on_existing_library = rules.drops_keys() ? OnExisting::skip : settings.on_existing_key;
  if (arguments.has("functions")) settings.on_existing_library = OnExisting::replace;

  const rdb::TargetChoice choice = target_choice(arguments, session.conf());
  if (const rdb::Dialect dialect = choice.for_dump({}); !dialect.is_native()) {
    (choice.names_only_a_version() ? settings.newest_dialect : settings.dialect) = dialect;
  }
  return settings;
}

void ExistingKeys::add(std::uint64_t db, std::string_view key) {
  constexpr std::size_t kShown = 5;
  if (names_.size() < kShown) names_.push_back(fmt::format("\"{}\" in db {}", printable_key(key), db));
}

void ExistingKeys::conclude(std::uint64_t count, const std::set<std::string>& libraries,
                            const target::Settings& settings, Session& session) const {
  const std::string keys = fmt::format("{} {} on the target already (BUSYKEY), and stayed as before: {}{}",
                                       count, count == 1 ? "key exists" : "keys exist",
                                       fmt::join(names_, ", "), count > names_.size() ? ", ..." : "");
  if (count > 0 && settings.on_existing_key == OnExisting::fail) {
    fail(ErrorKind::exists, "{}; -r replaces such keys, and --skip-existing accepts them", keys);
  }
  if (count > 0) session.warn(keys);
  if (libraries.empty()) return;
  const std::string text = fmt::format(
      "the target has other code for these function libraries, and keeps it: {}; --functions replaces them",
      fmt::join(libraries, ", "));
  if (settings.on_existing_library == OnExisting::fail) throw Error(ErrorKind::exists, text);
  session.warn(text);
}

std::vector<cluster::Node> read_nodes_conf(const std::string& path) {
  std::string text;
  try {
    text = io::read_small_file(path, 16 * limits::kMiB);
  } catch (const Error& error) {
    fail(ErrorKind::usage, "--config: {}", error.what());
  }
  return cluster::parse_nodes(text, path);
}

}  // namespace rdbkit::cli
