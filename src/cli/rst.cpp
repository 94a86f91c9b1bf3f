#include <array>
#include <utility>

#include "comparison.h"
#include "log_sink.h"
#include "metrics.h"
#include "rdbkit/base/text.h"
#include "rdbkit/cli/shared_options.h"
#include "rdbkit/cli/tools.h"
#include "served_metrics.h"
#include "source_options.h"
#include "status_line.h"
#include "target_options.h"

namespace rdbkit::cli {
namespace {

using Takes = Option::Takes;

Usage usage() {
  static constexpr auto kOptions = std::to_array<Option>({
      {"source", 's', Takes::value, "URI", "a server, sentinels, or with redis-cluster:// a whole cluster",
       true},
      {"finish", 0, Takes::nothing, "", "finish once caught up, when the source has had no write for 5 s",
       true},
      {"mirror", 0, Takes::nothing, "",
       "make the target equal to the source within the filters, deleting its other keys; takes a new "
       "snapshot whenever one is needed",
       true},
      {"max-delete", 0, Takes::value, "N|all",
       "how many keys that the job has not written --mirror or a flush may delete; default: up to 1000, or "
       "half of the covered keys"},
      {"start-over", 0, Takes::nothing, "",
       "run although the job has finished, or its checkpoint cannot be used"},
      {"job", 0, Takes::value, "NAME",
       "tells this job's checkpoint from others; default: the source's address"},
      {"stop-on-flush", 0, Takes::nothing, "", "stop before FLUSHALL or FLUSHDB reaches the target"},
      {"ttl-grace", 0, Takes::value, "TIME",
       "how much later keys expire on the target, until the finish; default: 55s"},
  });
  return {"rst",
          "keep a server or a cluster in sync with a live source, and cut over",
          "rst -s URI {-m URI | -c nodes.conf} [OPTIONS]",
          {{"Options", kOptions},
           target_options(),
           filter_options(),
           link_options(),
           metrics_options(),
           session_options()},
          "Ctrl-C finishes the job. A second Ctrl-C, or SIGTERM, stops it at once; the same command line "
          "resumes.\n"
          "\nExamples:\n"
          "  rst -s redis://old:6379 -m redis://new:6379\n"
          "  rst -s redis-cluster://old:7000 -m redis://new:7000 --finish --verify\n"};
}

std::optional<std::uint64_t> parse_max_delete(const Arguments& arguments) {
  const std::optional<std::string> text = arguments.value("max-delete");
  if (!text) return std::nullopt;
  const std::optional<std::uint64_t> count =
      lower_case(*text) == "all" ? UINT64_MAX : parse_number<std::uint64_t>(*text);
  if (!count) fail_value("max-delete", *text, "a number of keys, or all");
  return count;
}

sync::Settings sync_settings(Session& session) {
  constexpr std::int64_t kDefaultGraceMs = 55'000;
  const Arguments& arguments = session.arguments();
  const std::string source = arguments.required("source");
  if (!net::is_uri(source) || net::file_path_of(source))
    fail_value("source", source, "a server's URI; rmt loads files");
  if (arguments.has("mirror") && arguments.has("skip-existing"))
    fail(ErrorKind::usage, "--mirror and --skip-existing exclude each other");
  filter::Rules rules = filter_rules(arguments, session.now_ms());
  // A key that is due may yet be renewed, and the source's own deletion follows if it is not.
  rules.drop_expired = filter::Rules::Deadline::none;
  rules.drops_internal_keys = true;
  static_cast<void>(filter::make_selector(rules));
  sync::Settings settings = {
      .source = std::get<net::Uri>(origins_of({&source, 1}, session, false).front()),
      .target = target_settings(session, rules),
      .rules = rules,
      .name = arguments.value("job").value_or(""),
      .grace_ms = arguments.milliseconds("ttl-grace").value_or(kDefaultGraceMs),
      .mirrors = arguments.has("mirror"),
      .max_delete = parse_max_delete(arguments),
      .starts_over = arguments.has("start-over"),
      .finishes_when_quiet = arguments.has("finish"),
      .stops_on_flush = arguments.has("stop-on-flush"),
      .is_verified = arguments.has("verify"),
      .spool_directory = session.spool_folder(),
  };
  if (settings.source.link.scans)
    fail(ErrorKind::usage,
         "a scan has no stream to follow, so enable_scan cannot be used; rmt --scan copies the keys once");
  settings.source.link.max_keys_per_second = 0;
  settings.target.loads_due_keys = true;
  settings.feed = feed_settings(settings.source.link, session.conf());
  return settings;
}

void verify_finished(const sync::Settings& settings, const sync::Result& result, Attempt& attempt,
                     Session& session) {
  const verify::Means means = means_of(attempt, session);
  const auto side = [&](net::Uri uri, verify::Role role) {
    uri.link.scans = true;
    uri.link.max_keys_per_second = uri.link.max_bytes_per_second = 0;
    return open_side(uri, role, settings.rules, means, role == verify::Role::target);
  };
  // Redis 7.2 to 8.6 and Valkey do not replicate a consumer that a read without a result has made.
  verify::Settings comparison = {.is_subset = !result.is_whole_target, .ignores_idle_consumers = true};
  comparison.lost_at_ms = result.started_at_ms;
  comparison.ignores_key = result.is_preexisting_key;
  comparison.ignores_library = result.is_preexisting_library;
  const verify::Side source = side(settings.source, verify::Role::a);
  verify_copy(source, side(settings.target.uri, verify::Role::target), comparison, attempt, session);
}

void report_finish(const sync::Settings& settings, const sync::Result& result, Attempt& attempt,
                   Session& session) {
  attempt.conclude();
  const flow::Tally& tally = session.tally();
  if (tally.commands_split > 0)
    session.warn(fmt::format("{} commands or transactions arrived whole, but not at one instant",
                             tally.commands_split));
  attempt.clear_progress();
  open_log()->write(
      fmt::format("finished: {} keys loaded, {} replaced, {} deleted, {} commands applied, {} filtered, {} "
                  "keys copied again\n",
                  tally.keys[flow::Fate::written], tally.keys_replaced, tally.keys_deleted,
                  tally.commands_written, tally.commands_filtered, tally.keys_copied_again));
  if (!settings.is_verified && (!result.shares_keys || settings.target.allow_loss)) return;
  try {
    verify_finished(settings, result, attempt, session);
  } catch (const Error& error) {
    if (!result.shares_keys) throw;
    throw error.with_advice(
        "; another job covers some of these keys and may have changed them, which implies --verify");
  }
  open_log()->write(
      result.is_whole_target
          ? "verified: the target equals the source within the filters\n"
          : "verified: the keys that this job wrote equal the source's; others were not compared\n");
}

void run(Session& session) {
  const auto exporter = serve_metrics(session);
  const auto reporter = report_metrics(session, Measurements::migration);
  const sync::Settings settings = sync_settings(session);
  // A terminal has echoed the key, perhaps on a progress line.
  const std::string_view notice =
      "\nrst: finishing once the target has caught up; a second Ctrl-C stops at once\n";
  SignalGuard::finish_on_interrupt(
      session.arguments().has("quiet") ? "" : &notice[session.shows_progress() ? 0 : 1]);
  session.bound_spool();
  Attempt::repeat(session, {}, [&](Attempt& attempt) {
    StatusLine status(session);
    ExistingKeys existing;
    const sync::Callbacks callbacks = {
        .environment = attempt.environment(),
        .drive = attempt.drive(),
        .is_finish_requested = SignalGuard::wants_finish,
        .on_status = [&](const sync::Status& now) { status.update(now); },
        .on_existing_key = [&](std::uint64_t db, std::string_view key) { existing.add(db, key); },
        .report_existing =
            [&](std::uint64_t count, const std::set<std::string>& libraries) {
              existing.conclude(count, libraries, settings.target, session);
            },
        .log = [&](const std::string& text) { session.say_if_verbose(text); },
        .on_finished = [&](const sync::Result& result) { report_finish(settings, result, attempt, session); },
    };
    run_sync(settings, callbacks, session.tally());
  });
}

}  // namespace

int run_rst(std::span<const char* const> words) {
  Session session(usage(), words);
  return session.run([&] { run(session); });
}

}  // namespace rdbkit::cli
