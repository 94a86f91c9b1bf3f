#include "rdbkit/sync/aof_replay.h"

#include <ranges>

#include "aof_checker.h"
#include "apply/shard_replicator.h"
#include "rdbkit/net/locate.h"
#include "state/stored_fields.h"

namespace rdbkit::sync {
namespace {

// A rate limit makes the replay, and so the delay, longer.
command::ExpiryPolicy choose_expiry_policy(const AofReplay::Source& source,
                                           const target::Destination& destination,
                                           std::int64_t clock_lead_ms) {
  constexpr std::uint64_t kMinRecordBytes = 16;
  const net::LinkSettings& link = destination.settings().uri.link;
  const std::uint64_t input_bytes = source.inventory.tally.input_bytes;
  auto expiry = command::ExpiryPolicy::for_replay(unix_time_ms() + clock_lead_ms, input_bytes);
  if (link.max_bytes_per_second > 0)
    expiry.delay_ms += static_cast<std::int64_t>(4000 * input_bytes / link.max_bytes_per_second);
  if (link.max_keys_per_second > 0)
    expiry.delay_ms +=
        static_cast<std::int64_t>(1000 * input_bytes / kMinRecordBytes / link.max_keys_per_second);
  return expiry;
}

AofReplay::Source without_internal_keys(AofReplay::Source source) {
  source.rules.drops_internal_keys = true;
  return source;
}

}  // namespace

class AofReplay::Implementation {
 public:
  Implementation(const Source& source, target::Destination& destination,
                 const source::Environment& environment)
      : source_(without_internal_keys(source)),
        destination_(destination),
        environment_(environment),
        settings_{.target = destination.settings(), .rules = source_.rules},
        expiry_(choose_expiry_policy(source, destination, destination.servers().clock_lead_ms())),
        lock_(settings_.target, JobKeys(compute_short_hash({"aof", source.name})), environment.stop),
        state_(settings_, lock_, environment.spool),
        commands_(8 * limits::kMiB, environment.spool),
        deferred_keys_(expiry_, environment.spool),
        checker_(source_, destination, environment_, expiry_, state_.preexisting_keys()) {
    if (!destination.abilities().has_transactions)
      fail(ErrorKind::refused,
           "an AOF's commands need a target that takes MULTI; --base-only leaves them out");
    checker_.check_names();
    checker_.check_commands(commands_, deferred_keys_);
  }

  [[nodiscard]] AofChecker& checker() { return checker_; }

  void run(const std::function<void(const std::function<std::int64_t(std::int64_t)>&)>& load_base,
           const std::function<void()>& on_failure, flow::Tally& tally) {
    const flow::Tally& planned = checker_.get_counts();
    try {
      checker_.delete_existing_keys();
      const std::set<std::string> preexisting_libraries = list_libraries();
      load_base([this](std::int64_t at_ms) { return expiry_.defer(at_ms); });
      tally.keys_replaced += planned.keys_replaced;
      tally.existing_keys += planned.existing_keys;
      tally.duplicate_keys = std::max(tally.duplicate_keys, planned.duplicate_keys);
      JobRecord record = JobRecord::create(settings_);
      record.snapshot_losses = tally.losses;
      for (const std::string& name : std::views::keys(source_.inventory.libraries)) {
        if (!preexisting_libraries.contains(name)) record.loaded_libraries.insert(name);
      }
      apply({settings_, state_, ttl_names_, environment_, expiry_, 1, &checker_.get_scope()}, commands_,
            record, &tally);
    } catch (const Error& error) {
      if (lock_.is_superseded()) throw;
      on_failure();
      try {
        restore_ttls();
      } catch (const Error& second_error) {
        throw error.with_advice(fmt::format("; TTLs stay up to {} s too long, since {}",
                                            expiry_.delay_ms / 1000, second_error.what()));
      }
      throw;
    }
    if (deferred_keys_.get_earliest_expiry_ms()) restore_ttls();
    if (unix_time_ms() + destination_.servers().clock_lead_ms() <=
        deferred_keys_.get_earliest_expiry_ms().value_or(INT64_MAX))
      return;
    fail(
        ErrorKind::loss,
        "the replay took over {} s, so keys may have expired before their last command; run it again with -r",
        (expiry_.earliest_ms + expiry_.delay_ms - settings_.target.now_ms) / 1000);
  }

 private:
  [[nodiscard]] std::set<std::string> list_libraries() const {
    std::set<std::string> names;
    if (source_.inventory.libraries.empty() ||
        settings_.target.on_existing_library == target::OnExisting::replace)
      return names;
    for (const resp::Reply& library :
         destination_.client().call(destination_.servers().owner(0), {"FUNCTION", "LIST"}).items)
      names.insert(library.member("library_name").text);
    return names;
  }

  [[nodiscard]] Checkpoint create_checkpoint() const {
    constexpr std::uint64_t kRdbVersionOfRedis7 = 10;
    Checkpoint checkpoint;
    checkpoint.phase = Checkpoint::Phase::streaming;
    checkpoint.has_field_ttls = source_.inventory.has_field_deadlines;
    // Without a dump, only the manifest tells the server's age.
    checkpoint.source_version = source_.is_multi_part ? kRdbVersionOfRedis7 : kRdbVersionOfRedis7 - 1;
    for (const auto& [index, dump] : source_.inventory.dumps) {
      if (dump.version > 0) checkpoint.source_version = static_cast<std::uint64_t>(dump.version);
    }
    checkpoint.source_dbs = checker_.get_base_dbs();
    return checkpoint;
  }

  // The checkpoint serves only this process, and is removed on every path that can still reach the target.
  void apply(const JobContext& job, io::StreamLog& bytes, const JobRecord& record, flow::Tally* tally) const {
    target::Destination destination(settings_.target, environment_.spool, job.environment.stop);
    const auto retry = [&](const std::function<void()>& action) {
      net::retry(settings_.target.uri.link, job.environment.stop, action);
    };
    const auto erase_state = [&] {
      make_applier(destination, job.state.lock(), 0)->erase();
      job.state.erase(destination.client());
      destination.client().require_for_key({"DEL", job.state.keys().owner()});
    };
    retry([&] {
      erase_state();
      job.state.lock().acquire(destination.client());
      job.state.update_record(destination.client(), [&](JobRecord& stored) { stored = record; });
      Checkpoint checkpoint = create_checkpoint();
      store_checkpoint(*make_applier(destination, job.state.lock(), 0), checkpoint, environment_.spool);
    });
    source::StoredLog log(bytes);
    ShardReplicator replicator(job, 0, log, source_.inventory.scripts);
    try {
      replicator.catch_up();
    } catch (const Error&) {
      if (tally != nullptr) tally->add(replicator.get_totals());
      throw;
    }
    if (tally != nullptr) tally->add(replicator.get_totals());
    retry(erase_state);
  }

  // It has a Stop of its own, and also removes what a failed replay has left of its state.
  void restore_ttls() {
    const Stop never_requested;
    io::StreamLog commands(8 * limits::kMiB, environment_.spool);
    Outlet out(limits::kBatchBytes, [&](PaddedView bytes) { commands.append(bytes); });
    deferred_keys_.write_restoring_commands(out);
    out.flush();
    Settings settings = {.target = settings_.target};
    settings.target.uri.link.max_keys_per_second = settings.target.uri.link.max_bytes_per_second = 0;
    JobLock lock(settings.target, lock_.keys(), never_requested);
    JobState state(settings, lock, environment_.spool);
    apply({settings, state, ttl_names_, {environment_.spool, never_requested}, {}}, commands,
          JobRecord::create(settings), nullptr);
  }

  Source source_;
  target::Destination& destination_;
  source::Environment environment_;
  Settings settings_;
  command::ExpiryPolicy expiry_;
  JobLock lock_;
  JobState state_;
  TtlBloomFilter ttl_names_;
  io::StreamLog commands_;
  command::DeferredKeys deferred_keys_;
  AofChecker checker_;
};

AofReplay::AofReplay(const Source& source, target::Destination& destination,
                     const source::Environment& environment)
    : implementation_(std::make_unique<Implementation>(source, destination, environment)) {}

AofReplay::~AofReplay() = default;

const filter::KeyScope& AofReplay::get_scope() const { return implementation_->checker().get_scope(); }

const flow::Tally& AofReplay::get_planned_counts() const { return implementation_->checker().get_counts(); }

std::uint64_t AofReplay::count_key_writes() const { return implementation_->checker().count_key_writes(); }

void AofReplay::run(const std::function<void(const std::function<std::int64_t(std::int64_t)>&)>& load_base,
                    const std::function<void()>& on_failure, flow::Tally& tally) {
  implementation_->run(load_base, on_failure, tally);
}

}  // namespace rdbkit::sync
