#include <array>

#include "metrics.h"
#include "migration.h"
#include "rdbkit/cli/shared_options.h"
#include "rdbkit/cli/tools.h"
#include "served_metrics.h"
#include "source_options.h"
#include "target_options.h"

namespace rdbkit::cli {
namespace {

using Takes = Option::Takes;

Usage usage() {
  static constexpr auto kOptions = std::to_array<Option>({
      {"source", 's', Takes::list, "SOURCE",
       "dumps (plain, gzip or zstd), folders of them, AOFs, servers' URIs, or - for stdin", true},
      {"dry-run", 0, Takes::nothing, "", "only check the source and the target, and list what would be lost",
       true},
      {"bulk", 0, Takes::nothing, "",
       "load an empty standalone target by replication, which is faster for small keys", true},
      {"bulk-address", 0, Takes::value, "HOST[:PORT]", "where that target can call this machine"},
      {"min-keys", 0, Takes::value, "N",
       "fail before the first write if there are fewer keys to write; default: 1 if the source has keys"},
      {"on-duplicate", 0, Takes::value, "fail|first|last",
       "which to keep of two source keys or libraries that get one name; default: fail"},
  });
  return {"rmt",
          "migrate Redis and Valkey data into a server or a cluster",
          "rmt -s SOURCE... {-m URI | -c nodes.conf} [OPTIONS]",
          {{"Options", kOptions},
           target_options(),
           filter_options(),
           source_options(),
           metrics_options(),
           session_options()},
          "Examples:\n"
          "  rmt -s dump.rdb -m redis://new:6379\n"
          "  rmt -s redis://old:6379 -m redis://cluster:7000 --map-db '*=0' --verify\n"
          "  rmt -s backup.rdb -m redis://live:6379 -k 'cart:.*' -r\n"};
}

void run(Session& session) {
  const Arguments& arguments = session.arguments();
  static_cast<void>(arguments.required("source"));
  const filter::Rules rules = filter_rules(arguments, session.now_ms());
  const auto exporter = serve_metrics(session);
  const auto reporter = report_metrics(session, Measurements::migration);
  target::Settings settings = target_settings(session, rules);
  settings.tolerates_other_evictions = true;
  Migration migration(session, rules, settings);
  // The limits are the target's. A snapshot is never held back, but a scan weighs on its server too.
  const Attempt::Plan plan = {origins_of(arguments.values("source"), session, false),
                              {.needs_libraries = !settings.allow_loss}};
  Attempt::repeat(session, plan, [&](Attempt& attempt) { migration.run(attempt); });
}

}  // namespace

int run_rmt(std::span<const char* const> words) {
  Session session(usage(), words);
  return session.run([&] { run(session); });
}

}  // namespace rdbkit::cli
