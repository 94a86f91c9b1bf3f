#include "migration.h"

#include <fmt/format.h>

#include <utility>

#include "comparison.h"
#include "rdbkit/base/text.h"
#include "rdbkit/flow/min_keys.h"
#include "rdbkit/format/rdb_output.h"
#include "rdbkit/target/bulk.h"
#include "rdbkit/target/evictions.h"
#include "rdbkit/target/libraries.h"
#include "rdbkit/target/preflight.h"
#include "target_options.h"

namespace rdbkit::cli {
namespace {

using flow::Fate;
using rdb::Record;

std::string loss_line(const Record& record, rdb::Loss loss, std::uint64_t count) {
  const std::string place = record.kind == Record::Kind::key
                                ? fmt::format("db {}, key \"{}\": ", record.db, escaped_key(record.key))
                                : "";
  return fmt::format("{}would lose {}: {}\n", place, info_of(loss).plural, count);
}

}  // namespace

Migration::Migration(Session& session, filter::Rules rules, target::Settings settings)
    : session_(session),
      arguments_(session.arguments()),
      rules_(std::move(rules)),
      selector_(filter::make_selector(rules_)),
      settings_(std::move(settings)),
      min_keys_(arguments_.number("min-keys")) {
  if (const auto address = arguments_.value("bulk-address")) {
    bulk_address_ = net::Endpoint::parse(*address, 0);
    if (!bulk_address_) fail_value("bulk-address", *address, "HOST[:PORT]");
  }
  if (arguments_.has("bulk") && arguments_.has("max-keys-per-sec") && !arguments_.has("scan")) {
    fail(ErrorKind::usage, "--bulk loads all keys at once, so only --max-bytes-per-sec can limit it");
  }
}

void Migration::run(Attempt& attempt) {
  // The target has retries of its own.
  attempt.allow_repeat(false);
  target::Destination destination(settings_, attempt.spool(), attempt.stop());
  if (arguments_.has("bulk")) check_bulk_target(destination);
  rules_.now_ms = destination.abilities().conversion(settings_).now_ms;
  selector_ = filter::make_selector(rules_);
  attempt.allow_repeat(true);
  attempt.inputs().connect();
  attempt.inputs().keep(source::Inputs::Keep::pipes_too);
  attempt.allow_repeat(false);

  source::DuplicateFinder duplicates(settings_.on_duplicate, attempt.spool());
  Stage stage = {attempt,
                 destination,
                 {[&] { return duplicates.without_duplicates(attempt.inputs().read()); }, selector_.get(),
                  attempt.drive()}};
  inspect(stage, duplicates);
  check_key_count(stage);
  if (arguments_.has("dry-run")) return conclude_dry_run(stage);
  arguments_.has("bulk") ? load_in_bulk(stage) : load(stage);
}

void Migration::inspect(Stage& stage, source::DuplicateFinder& duplicates) {
  const auto out = arguments_.has("dry-run") ? io::open_sink("-") : nullptr;
  Outlet lines(limits::kBatchBytes, [&](PaddedView bytes) { out->write(bytes); });
  target::LossHandler on_loss;
  if (out)
    on_loss = [&](const Record& record, rdb::Loss loss, std::uint64_t count) {
      lines.append(loss_line(record, loss, count));
    };

  const bool may_collide = stage.attempt.inputs().may_overlap() || rules_.renames() || arguments_.has("bulk");
  if (may_collide) stage.attempt.find_duplicates(selector_.get(), duplicates);
  stage.inventory =
      take_inventory(stage.source, stage.destination.servers(), stage.destination.abilities(), on_loss);
  stage.attempt.clear_progress();
  lines.flush();
  if (!may_collide && stage.inventory.may_repeat_keys)
    stage.attempt.find_duplicates(selector_.get(), duplicates);

  for (const std::string_view option : {"bulk", "verify"}) {
    if (stage.inventory.has_commands && arguments_.has(option)) {
      fail(ErrorKind::unsupported,
           "--{} works on keys, but the AOF has commands; --base-only leaves them out", option);
    }
  }
  target::Client& client = stage.destination.client();
  check_target(stage.inventory, stage.destination.abilities(), client);
  if (!stage.inventory.has_commands) return;
  const source::Inputs& inputs = stage.attempt.inputs();
  stage.replay = std::make_unique<sync::AofReplay>(
      sync::AofReplay::Source{arguments_.required("source"),
                              {stage.source.open, nullptr, stage.source.drive},
                              rules_,
                              stage.inventory,
                              std::ranges::any_of(inputs.list(), &source::Input::is_increment),
                              inputs.may_overlap()},
      stage.destination, stage.attempt.environment());
  stage.source.selector = &stage.replay->get_scope();
}

void Migration::check_key_count(const Stage& stage) {
  flow::Tally tally = stage.inventory.tally;
  if (stage.replay) tally.commands_filtered = stage.replay->get_planned_counts().commands_filtered;
  // A dry run reports a loss that is not allowed at its end, as the first cause of failure.
  if (tally.losses.total() > 0 && !settings_.allow_loss) return;
  try {
    flow::check_min_keys(tally.keys[Fate::written] + (stage.replay ? stage.replay->count_key_writes() : 0),
                         min_keys_, tally);
  } catch (const Error&) {
    flow::Tally& reported = session_.tally() = tally;
    reported.keys[Fate::skipped] += std::exchange(reported.keys[Fate::written], 0);
    throw;
  }
}

void Migration::conclude_dry_run(const Stage& stage) {
  flow::Tally& tally = session_.tally() = stage.inventory.tally;
  const std::string& server = stage.destination.abilities().dialect.name;
  const std::uint64_t count = std::exchange(tally.keys[Fate::written], 0);
  tally.keys[Fate::skipped] += count;
  io::open_sink("-")->write(fmt::format("would write {} keys and {} function libraries to {}\n", count,
                                        stage.inventory.libraries.size(), server));
  if (stage.replay) {
    tally.add(stage.replay->get_planned_counts());
    io::open_sink("-")->write(fmt::format("would apply {} commands, and filter {}\n", tally.commands_written,
                                          tally.commands_filtered));
  }
  std::vector<std::string> losses;
  tally.losses.for_each([&](rdb::Loss loss, std::uint64_t lost) {
    losses.push_back(fmt::format("{} ({})", info_of(loss).plural, lost));
  });
  if (!losses.empty() && !settings_.allow_loss) {
    fail(ErrorKind::loss, "{} cannot hold {}; --allow-loss leaves them out and counts them", server,
         fmt::to_string(fmt::join(losses, ", ")));
  }
  if (losses.empty()) stage.attempt.conclude();
}

void Migration::load(const Stage& stage) {
  ExistingKeys existing;
  std::optional<flow::RankSet> kept;
  const auto start = [&] {
    existing.clear();
    kept.emplace(stage.attempt.spool());
  };
  start();
  target::Task task = {.counts_replaced_keys = !stage.replay};
  task.on_existing = [&, remembers = arguments_.has("verify")](const flow::Batch& parcel, const Record& key) {
    existing.add(key.db, key.key);
    if (kept && remembers) kept->add(parcel.rank_of(key));
  };
  std::set<std::string> libraries;
  const auto load_keys = [&](const std::function<std::int64_t(std::int64_t)>& defer_expiry) {
    task.map_deadline = defer_expiry;
    libraries = stage.destination.load(stage.source, stage.inventory, task, session_.tally(), start);
    if (stage.replay && session_.tally().existing_keys > 0)
      fail(ErrorKind::exists,
           "someone else has written the AOF's keys to the target, so its commands were not applied");
  };
  stage.replay ? stage.replay->run(load_keys, SignalGuard::wait_for_clean_up, session_.tally())
               : load_keys({});
  stage.attempt.conclude();
  existing.conclude(session_.tally().existing_keys, libraries, settings_, session_);
  if (!arguments_.has("verify")) return;
  verify(stage,
         {[&] { return kept ? kept->without_these(stage.source.open()) : stage.source.open(); },
          stage.source.selector, stage.source.drive},
         libraries);
}

void Migration::load_in_bulk(const Stage& stage) {
  filter::Rules rules = rules_;
  if (rules.drop_expired == filter::Rules::Deadline::none) rules.drop_expired = filter::Rules::Deadline::now;
  const auto selector = filter::make_selector(rules);
  const auto write_dump = [&](io::ByteSink& sink) {
    // Libraries go as commands afterwards, since one that does not compile would kill the server.
    const auto output = format::open_rdb({.mode = format::RdbSettings::Mode::keys,
                                          .files = {{&sink, {}}},
                                          .target = {stage.destination.abilities().dialect, false},
                                          .allow_loss = true,
                                          .now_ms = rules_.now_ms});
    stage.source.drive("sending", *stage.source.open(), selector.get(), *output, session_.tally());
  };
  const auto announce = [&](const std::string& undo) {
    SignalGuard::wait_for_clean_up();
    session_.say(fmt::format("the target is a replica while it loads; if this job is killed, run: {}", undo));
  };
  target::load_in_bulk(stage.destination, {bulk_address_, announce, write_dump}, stage.attempt.stop());

  target::Client& client = stage.destination.client();
  target::LibraryLoader(stage.inventory, client).load();
  session_.tally().losses = stage.inventory.tally.losses;
  session_.tally().losses[rdb::Loss::evicted_key] = confirm_writes(client);
  stage.attempt.conclude();
  if (arguments_.has("verify")) verify(stage, stage.source, {});
}

void Migration::verify(const Stage& stage, const flow::Passes& written,
                       const std::set<std::string>& kept_libraries) {
  const verify::Means means = means_of(stage.attempt, session_);
  verify::Settings settings = {.is_subset = true, .lost_at_ms = rules_.now_ms};
  settings.ignores_library = [&](const std::string& name) { return kept_libraries.contains(name); };
  verify_copy({written}, fetch_side(settings_.uri, written, means), settings, stage.attempt, session_);
}

}  // namespace rdbkit::cli
