#include "sync_attempt.h"

#include <algorithm>
#include <utility>

#include "apply/applier.h"
#include "job_finisher.h"
#include "rdbkit/net/locate.h"
#include "snapshot_loader.h"
#include "state/state_migration.h"

namespace rdbkit::sync {
namespace {

// Ends the start of a job that cannot continue, and that the user has asked to finish as it is.
struct SourceUnavailable {
  std::string cause;
};

}  // namespace

SyncAttempt::SyncAttempt(const Settings& settings, const Callbacks& callbacks, JobLock& lock,
                         flow::Tally& tally)
    : settings_(settings),
      callbacks_(callbacks),
      tally_(tally),
      files_(settings),
      stop_(&callbacks.environment.stop),
      state_(settings, lock, callbacks.environment.spool),
      job_{settings,
           state_,
           ttl_names_,
           {callbacks.environment.spool, stop_, callbacks.environment.on_waiting},
           {settings.grace_ms}},
      destination_(lock.guard_connections(settings.target), callbacks.environment.spool, stop_),
      context_{job_, callbacks, files_, destination_, tally},
      feed_settings_(settings.feed) {
  feed_settings_.log_path = files_.log_path();
  feed_settings_.warn = settings.target.warn;
  feed_settings_.on_failure = [this](std::exception_ptr failure) { failure_.set(std::move(failure)); };
}

SyncAttempt::~SyncAttempt() {
  stop_.request();
  if (supervisor_) tally_.add(supervisor_->get_totals());
}

void SyncAttempt::run(bool replaces_snapshot) {
  failure_.guard([&] {
    check_target_capabilities();
    reject_finished_job(context_, [this] { return read_stored_job(); });
    try {
      start(replaces_snapshot);
    } catch (const SourceUnavailable& unavailable) {
      supervisor_.reset();
      feeds_.reset();
      acquire_stored_job();
      return finish_without_source(context_, stored_, unavailable.cause);
    }
    stream_until_finished(context_, *supervisor_);
    std::vector other_scopes = state_.get_other_scopes(read_registry(destination_.client()), true);
    has_other_jobs_ = !other_scopes.empty();
    shares_keys_ = has_other_jobs_ && has_shared_keys(context_, other_scopes);
    remove_state(context_, shards_.size());
    tally_.add(supervisor_->get_totals());
  });
  supervisor_.reset();
  // What has arrived since the finish is of no use to a later run.
  for (std::size_t shard = 0; feeds_ && shard < feeds_->size(); ++shard) feeds_->at(shard)->close(false);
  feeds_.reset();
  report_result();
}

void SyncAttempt::check_target_capabilities() {
  if (!destination_.abilities().has_transactions)
    fail(ErrorKind::refused,
         "the target refuses MULTI, without which a write could be applied twice; rmt copies the keys once");
  if (!destination_.servers().tell_of_losses() && !settings_.is_verified && !settings_.target.allow_loss) {
    fail(ErrorKind::refused,
         "the target refuses INFO, without which its evictions would go unseen; allow +info, or give "
         "--verify");
  }
}

StoredJob SyncAttempt::read_stored_job() {
  StoredJob stored;
  for (std::size_t count = std::max<std::size_t>(shards_.size(), 1); stored.checkpoints.size() < count;) {
    const std::optional<Checkpoint>& checkpoint = stored.checkpoints.emplace_back(
        make_applier(destination_, state_.lock(), stored.checkpoints.size())->read());
    if (checkpoint) count = std::max<std::size_t>(count, checkpoint->shard_count);
  }
  stored.record = state_.load_record(destination_.client());
  is_migrated_ = !stored.record && stored.is_streaming();
  if (is_migrated_) stored.record = infer_record(settings_, state_.keys(), destination_.client());
  return stored;
}

StartAction SyncAttempt::choose_action(bool replaces_snapshot) {
  try {
    stored_ = read_stored_job();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::no_resume || !replaces_snapshot) throw;
    stored_ = {};
  }
  std::vector<SlotSet> source_slots;
  source_slots.reserve(shards_.size());
  for (const source::Shard& shard : shards_) source_slots.push_back(shard.slots ? *shard.slots : SlotSet());
  try {
    return choose_start_action(stored_, settings_, source_slots, replaces_snapshot);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::no_resume || settings_.mirrors ||
        !may_finish_without_source(stored_, settings_))
      throw;
    throw SourceUnavailable{error.what()};
  }
}

// Only a job that cannot continue from its very start finishes without its source.
void SyncAttempt::run_on_source(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    const bool is_unavailable =
        error.kind() == ErrorKind::link || (error.kind() == ErrorKind::no_resume && !settings_.mirrors);
    if (!is_unavailable || !settings_.finishes_when_quiet || !settings_.target.allow_loss) throw;
    stored_ = read_stored_job();
    if (!may_finish_without_source(stored_, settings_)) throw;
    check_rules(stored_, settings_);
    throw SourceUnavailable{error.what()};
  }
}

void SyncAttempt::start(bool replaces_snapshot) {
  const auto find_shards = [&] {
    net::retry(settings_.source.link, stop_,
               [&] { shards_ = source::find_shards(settings_.source, stop_, settings_.target.warn); });
  };
  replaces_snapshot ? find_shards() : run_on_source(find_shards);
  if (choose_action(replaces_snapshot) == StartAction::resume) return resume();

  // Another copy may be taking its own snapshot, or have begun to stream by now.
  state_.lock().acquire(destination_.client());
  const StartAction action = choose_action(replaces_snapshot);
  action == StartAction::resume ? resume() : begin_job(action);
}

void SyncAttempt::acquire_stored_job() {
  state_.lock().acquire(destination_.client());
  // An earlier copy may have gone on until now.
  stored_ = read_stored_job();
  if (is_migrated_ && stored_.record)
    migrate_state(state_, *stored_.record, stored_.checkpoints, destination_.client());
  if (!stored_.is_streaming())
    fail(ErrorKind::no_resume, "another copy of this job has removed its checkpoint");
}

void SyncAttempt::resume() {
  is_resumed_ = true;
  if (stored_.record && stored_.record->is_stopped_at_flush && may_finish_without_source(stored_, settings_))
    throw SourceUnavailable{"--stop-on-flush has stopped the job"};
  std::vector<source::StreamPosition> positions;
  std::uint64_t rdb_version = 0;
  for (const std::optional<Checkpoint>& checkpoint : stored_.checkpoints) {
    if (!checkpoint) continue;
    positions.push_back(checkpoint->position);
    rdb_version = checkpoint->source_version;
    is_whole_target_ = checkpoint->target_was_empty || settings_.mirrors;
  }
  // A copy that cannot resume must not disturb one that is running.
  run_on_source([&] {
    feeds_ = std::make_unique<source::Feeds>(shards_, feed_settings_, positions, job_.environment);
  });
  acquire_stored_job();
  if (std::ranges::any_of(stored_.checkpoints, [](const std::optional<Checkpoint>& checkpoint) {
        return checkpoint && (checkpoint->has_ttls || checkpoint->has_field_ttls);
      }))
    ttl_names_.add_all();
  files_.set_finished(false);
  files_.remove_snapshots();
  callbacks_.log(fmt::format("resuming from offset {}", positions.front().offset));

  const ConflictMode mode = get_conflict_mode(settings_);
  const auto update_record = [&] {
    state_.update_record(destination_.client(), [&](JobRecord& record) {
      record.mode = mode;
      record.is_stopped_at_flush = false;
    });
  };
  const JobRecord record = state_.get_record();
  tally_.losses = record.snapshot_losses;
  // The mode stays `skip` until the skipped keys are stored as dirty.
  const bool resyncs_skipped_keys = record.mode == ConflictMode::skip && mode != ConflictMode::skip;
  if (!resyncs_skipped_keys) update_record();
  start_shards(rdb_version, {}, resyncs_skipped_keys);
  if (resyncs_skipped_keys) update_record();
}

void SyncAttempt::begin_job(StartAction action) {
  std::optional<SnapshotLoader> loader;
  try {
    if (action == StartAction::retry_snapshot) {
      undo_interrupted_load(context_, stored_);
      state_.erase(destination_.client());
      stored_ = {};
    }
    if (const auto position = source::start_in(settings_.source.link);
        position && action == StartAction::start_at_position) {
      if (shards_.size() > 1)
        fail(ErrorKind::usage, "replId and replOffset require a source with 1 shard; found {}",
             shards_.size());
      feeds_ =
          std::make_unique<source::Feeds>(shards_, feed_settings_, std::vector{*position}, job_.environment);
      loader.emplace(context_, *feeds_).start_at(*position);
    } else {
      net::retry(settings_.source.link, stop_, [&] {
        feeds_.reset();
        feeds_ = std::make_unique<source::Feeds>(
            shards_, feed_settings_,
            [&](std::size_t shard) { return job_.environment.spool.create_named(files_.snapshot(shard)); },
            job_.environment);
      });
      const bool is_replacement = action == StartAction::replace_snapshot;
      loader.emplace(context_, *feeds_)
          .load(is_replacement ? std::max(stored_.checkpoints.size(), shards_.size()) : 0);
    }
  } catch (const Error&) {
    if ((loader && loader->has_written()) || state_.lock().is_superseded()) throw;
    if (!stored_.has_checkpoint()) state_.lock().release();
    if (action != StartAction::retry_snapshot || !stored_.has_checkpoint()) files_.remove_snapshots();
    throw;
  }
  files_.remove_snapshots();
  start_shards(loader->get_rdb_version(), loader->get_scripts(), false);
  is_whole_target_ = supervisor_->get_checkpoints().front().target_was_empty || settings_.mirrors;
}

void SyncAttempt::start_shards(std::uint64_t rdb_version, const std::set<std::string>& scripts,
                               bool resyncs_skipped_keys) {
  supervisor_ = std::make_unique<ShardSupervisor>(job_, *feeds_, rdb_version, scripts, callbacks_, failure_);
  supervisor_->open(resyncs_skipped_keys);
  has_opened_shards_ = true;
}

void SyncAttempt::report_result() {
  const JobRecord record = state_.get_record();
  callbacks_.on_finished(
      {.is_whole_target = is_whole_target_ && !has_other_jobs_,
       .shares_keys = shares_keys_,
       .is_preexisting_key =
           [this](std::uint64_t db, std::string_view key) {
             return state_.preexisting_keys().contains({db, key});
           },
       .is_preexisting_library =
           [&](const std::string& name) { return !record.loaded_libraries.contains(name); },
       .started_at_ms = record.started_at_ms});
}

}  // namespace rdbkit::sync
