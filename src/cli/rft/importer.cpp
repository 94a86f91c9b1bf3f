#include "importer.h"

#include <utility>

#include "rdbkit/base/text.h"
#include "rdbkit/resp/writer.h"

namespace rdbkit::cli::rft {
namespace {

using flow::Fate;

rows::Pacing pacing_of(const Arguments& arguments) {
  constexpr std::uint64_t kUsualBatch = 50;
  constexpr std::uint64_t kMostMs = 86'400'000;
  // A bare number is milliseconds here.
  const auto milliseconds = [&](std::string_view name, std::uint64_t otherwise) {
    const bool is_bare = parse_number<std::uint64_t>(arguments.value(name).value_or("0")).has_value();
    return is_bare ? static_cast<std::int64_t>(std::min(arguments.number(name).value_or(otherwise), kMostMs))
                   : arguments.milliseconds(name).value_or(0);
  };
  rows::Pacing pacing = {.uses_transactions = arguments.has("multi-exec"),
                         .pause = std::chrono::milliseconds(milliseconds("sleep", 0)),
                         .replicas = arguments.number("wait-replicas").value_or(0),
                         .replica_timeout_ms = milliseconds("wait-timeout", 1000)};
  const std::uint64_t batch = arguments.number("batch").value_or(kUsualBatch);
  if (batch == 0) fail_value("batch", "0", "1 or more");
  const bool is_paced = pacing.uses_transactions || pacing.pause.count() > 0 || pacing.replicas > 0 ||
                        arguments.has("max-keys-per-sec") || arguments.has("max-bytes-per-sec");
  pacing.batch_records = is_paced ? batch : 0;
  return pacing;
}

std::uint64_t skip_limit_of(const Arguments& arguments) {
  Arguments::Values words = {{"skip", arguments.list("skip")}};
  std::erase_if(words["skip"],
                [](const std::string& word) { return parse_number<std::uint64_t>(word).has_value(); });
  const std::initializer_list<std::string_view> policies = {"limit", "always", "never"};
  const std::size_t policy =
      std::max(arguments.choice("skip-policy", policies), Arguments(words, {}).choice("skip", policies));
  return std::array<std::uint64_t, 3>{arguments.number("skip-limit").value_or(0), UINT64_MAX, 0}.at(policy);
}

}  // namespace

Importer::Importer(Session& session, Server server)
    : session_(session),
      arguments_(session.arguments()),
      server_(std::move(server)),
      spool_(session.spool_folder(), session.spool_max_bytes(), session.stop()) {
  if (arguments_.has("dry-run") && arguments_.has("out"))
    fail(ErrorKind::usage, "--dry-run and --out exclude each other");
}

target::Destination& Importer::destination() {
  if (destination_) return *destination_;
  return destination_.emplace(
      target::Settings{.uri = server_.uri,
                       .allow_loss = arguments_.has("allow-loss"),
                       .keeps_modules = arguments_.has("keep-modules"),
                       .now_ms = session_.now_ms(),
                       .warn = [this](const std::string& text) { session_.warn_now(text); }},
      spool_, session_.stop());
}

convert::Target Importer::conversion() {
  if (sends()) return destination().abilities().conversion(destination().settings());
  return {.dialect = rdb::Dialect::of_version(rdb::kNewestRedisVersion).value_or(rdb::Dialect()),
          .allow_loss = arguments_.has("allow-loss"),
          .now_ms = session_.now_ms()};
}

void Importer::check_sets(const rows::Recipe& recipe) {
  for (const rows::SetFilter& filter : recipe.set_filters) {
    destination().client().select(db());
    if (destination().client().require_for_key({"SCARD", filter.set}).number == 0)
      session_.warn_now(fmt::format("the set \"{}\" does not exist", printable_key(filter.set)));
  }
}

std::unique_ptr<rows::CommandSink> Importer::open_sink(const rows::Pacing& pacing) {
  if (sends()) return send_to_target(destination(), pacing, session_.tally());
  out_ = session_.open_output(arguments_.value("out").value_or("-"));
  return arguments_.has("out") ? rows::write_as_resp(*out_) : rows::show_first_commands(*out_);
}

void Importer::clear(const Clearing& clearing, rows::CommandSink& sink) {
  target::CommandList list;
  const auto add = [&](std::initializer_list<std::string_view> words, std::uint16_t slot) {
    resp::begin_command(list.bytes, words.size());
    for (const std::string_view word : words) resp::write_argument(list.bytes, word);
    list.groups.push_back(
        {.end = list.bytes.size(), .commands = 1, .db = db(), .slot = slot, .must_succeed = true});
  };
  for (const std::string& key : clearing.keys) add({"UNLINK", key}, slot_of(key));
  std::set<std::size_t> flushed;
  for (std::uint16_t slot = 0; clearing.whole_db && slot < kSlotCount; ++slot) {
    if (flushed.insert(sends() ? destination().servers().owner(slot) : 0).second) add({"FLUSHDB"}, slot);
  }
  sink.send(std::move(list));
  sink.drain();
}

void Importer::run(rows::Mapping& mapping, std::span<const Input> inputs, const Clearing& clearing) {
  const rows::Pacing pacing = pacing_of(arguments_);
  flow::Tally& tally = session_.tally();
  Stop stop(&session_.stop());
  const std::uint64_t max_records = arguments_.number("max").value_or(UINT64_MAX);
  const std::uint64_t skip_limit = skip_limit_of(arguments_);
  const auto sink = open_sink(pacing);
  bool has_cleared = false;
  const rows::ImportJob job = {.mapping = mapping,
                               .sink = *sink,
                               .stop = stop,
                               .threads = session_.threads(),
                               .max_records = max_records,
                               .skip_limit = skip_limit,
                               .pacing = pacing,
                               .is_cluster = sends() && destination().servers().is_cluster(),
                               .warn = [&](const std::string& text) { session_.warn_now(text); },
                               .on_start =
                                   [&] {
                                     if (!std::exchange(has_cleared, true)) clear(clearing, *sink);
                                   },
                               .on_progress =
                                   [&] {
                                     if (session_.shows_progress()) progress_.update(tally);
                                   }};
  std::optional<std::uint64_t> total_bytes = 0;
  for (const Input& input : inputs)
    total_bytes = total_bytes && input.size ? std::optional(*total_bytes + *input.size) : std::nullopt;
  progress_.begin("importing", total_bytes, "records");
  try {
    for (const Input& input : inputs) import_records(*input.open(stop), input.name, job, tally);
    conclude();
  } catch (const Error& error) {
    tally.keys_read = std::max(tally.keys_read, tally.keys.total());
    const std::uint64_t unconfirmed = tally.keys_read - tally.keys.total();
    tally.keys[Fate::failed] += unconfirmed;
    // A reader of commands cannot see our exit code, so it gets a command that fails.
    if (arguments_.has("out") && out_->kind() != io::ByteSink::Kind::atomic &&
        error.kind() != ErrorKind::closed_pipe) {
      out_->write(resp::failure_command(error.what()).view());
      out_->commit();
    }
    if (!sends() || (error.kind() == ErrorKind::usage && tally.keys_read == 0)) throw;
    throw error.with_advice(
        unconfirmed == 0 ? fmt::format("; {} records were written", tally.keys[Fate::written])
                         : fmt::format("; between {} and {} records were written", tally.keys[Fate::written],
                                       tally.keys[Fate::written] + unconfirmed));
  }
}

void Importer::conclude() {
  flow::Tally& tally = session_.tally();
  if (sends()) tally.losses[rdb::Loss::evicted_key] = destination().confirm_commands();
  if (out_) out_->commit();
  if (arguments_.has("dry-run")) {
    const std::uint64_t count = std::exchange(tally.keys[Fate::written], 0);
    tally.keys[Fate::skipped] += count;
    session_.say_unless_quiet(fmt::format("would write {} of {} records", count, tally.keys_read));
  }
  session_.warn_of_losses("record");
}

}  // namespace rdbkit::cli::rft
