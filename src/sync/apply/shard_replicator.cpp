#include "shard_replicator.h"

#include <algorithm>
#include <utility>

#include "rdbkit/target/evictions.h"
#include "resync_installer.h"
#include "shard_keys.h"

namespace rdbkit::sync {

using namespace std::chrono_literals;

ShardReplicator::ShardReplicator(const JobContext& job, std::size_t shard, source::CommandLog& log,
                                 const std::set<std::string>& scripts)
    : job_(job),
      log_(log),
      destination_(job.state.lock().guard_connections(job.settings.target), job.environment.spool,
                   job.environment.stop),
      client_(destination_.new_client()),
      rules_scope_(job.settings.rules),
      committer_(job, shard, destination_, log,
                 [this](const BatchCommitter::SentBatch& batch) { on_confirm(batch); }),
      dirty_keys_(job.environment.spool, job.get_shard_limit(16 * limits::kMiB),
                  [this](KeyName key, bool is_dirty) {
                    add_dirty_key_change(rules_scope_, key, is_dirty, committer_.state_changes());
                  }),
      context_{job, shard, log, destination_, client_, committer_, dirty_keys_},
      recovery_(context_, knowledge_),
      backoff_(job.settings.target.uri.link.read_timeout) {
  for (const std::string& script : scripts) knowledge_.scripts.add(script);
  progress_.last_update_ms = unix_time_ms();
}

ShardReplicator::~ShardReplicator() = default;

flow::Tally ShardReplicator::get_totals() const {
  flow::Tally totals = committer_.get_totals();
  totals.losses[rdb::Loss::evicted_key] += evicted_key_count_;
  return totals;
}

void ShardReplicator::run_with_recovery(const std::function<void()>& action) {
  while (true) {
    try {
      try {
        if (!is_open_) reopen();
        action();
        progress_.confirmed_batch_count = progress_.begun_batch_count.load();
        return;
      } catch (const CommandErrors& errors) {
        handle_errors(errors, !std::exchange(is_open_, false));
      }
    } catch (const source::SourceLost&) {
      throw;
    } catch (const source::HistoryFork&) {
      is_open_ = false;
      recovery_.record_lost_replies();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::link) throw;
      is_open_ = false;
      needs_topology_refresh_ = true;
      recovery_.record_lost_replies();
      destination_.servers().count(metrics::Metric::reconnects, destination_.servers().owner(0), 1);
      if (!backoff_.pause(job_.environment.stop)) throw Error(recovery_.get_fatal_error().value_or(error));
    }
  }
}

void ShardReplicator::handle_errors(const CommandErrors& errors, bool is_opening) {
  needs_topology_refresh_ = true;
  const std::optional<Error> transient_error = recovery_.classify(errors);
  // If the dirty keys cannot be stored, the next run finds them from the target's count of failed commands.
  if (const std::optional<Error>& fatal_error = recovery_.get_fatal_error(); fatal_error && is_opening)
    throw Error(*fatal_error);
  if (transient_error && !backoff_.pause(job_.environment.stop)) throw Error(*transient_error);
}

void ShardReplicator::open() {
  run_with_recovery([] {});
}

void ShardReplicator::reopen() {
  resync_.reset();
  loader_.reset();
  executor_.reset();
  reader_.reset();
  client_.reset();
  if (needs_topology_refresh_) destination_.servers().start_over(job_.environment.stop);
  needs_topology_refresh_ = false;
  committer_.open();
  const bool has_unstored_keys = !dirty_keys_.empty();
  load_shard_keys(context_);
  if (has_unstored_keys) store_shard_keys(context_);
  if (resyncs_skipped_keys_) mark_skipped_keys();
  recovery_.mark_suspect_keys();
  committer_.commit_and_drain();
  recovery_.conclude();
  resyncs_skipped_keys_ = false;
  executor_ = std::make_unique<PlanExecutor>(context_, knowledge_);
  reader_ = std::make_unique<source::CommandReader>(log_.get_bytes(), committer_.checkpoint().position);
  progress_.has_dirty_keys = !dirty_keys_.empty();
  is_open_ = true;
}

void ShardReplicator::mark_skipped_keys() {
  const Checkpoint& checkpoint = committer_.checkpoint();
  job_.state.preexisting_keys().for_each([&](KeyName target) {
    std::vector<std::uint64_t> source_dbs = checkpoint.source_dbs;
    source_dbs.push_back(target.db);
    for (const std::string& key : rules_scope_.find_source_keys(target.key)) {
      for (const std::uint64_t db : source_dbs) {
        if (context_.owns_key(key) && rules_scope_.covers_db(db) && rules_scope_.map_db(db) == target.db)
          dirty_keys_.add({db, key}, checkpoint.position.get_applied_offset());
      }
    }
    job_.state.store_changes(client_, committer_.state_changes(), false);
  });
}

void ShardReplicator::run(const std::function<bool()>& is_done) {
  run_with_recovery([&] {
    while (!is_done()) step();
    committer_.drain();
  });
}

void ShardReplicator::catch_up() {
  constexpr std::int64_t kMaxResyncWaitMs = 2000;
  const std::uint64_t update_offset = knowledge_.last_update_offset;
  std::int64_t started_at_ms = unix_time_ms();
  std::optional<std::int64_t> reached_at_ms;
  const auto is_caught_up = [&] {
    source::Feed* const feed = log_.get_feed();
    const std::uint64_t offset = committer_.checkpoint().position.offset;
    if (feed == nullptr) return offset >= log_.get_bytes().end();
    if (!reached_at_ms && feed->timeline().ran_after_ms(offset) <= started_at_ms) return false;
    // The source's offset means nothing if a failover has made it a replica.
    if (!reached_at_ms && !feed->follows_master(job_.environment.stop)) {
      started_at_ms = unix_time_ms();
      return false;
    }
    reached_at_ms = reached_at_ms.value_or(unix_time_ms());
    return dirty_keys_.empty() || (knowledge_.last_update_offset != update_offset &&
                                   unix_time_ms() > *reached_at_ms + kMaxResyncWaitMs);
  };
  run_with_recovery([&] {
    reached_at_ms.reset();
    do {
      while (!is_caught_up()) step();
      committer_.drain();
    } while (!is_caught_up());
    if (const source::Feed* const feed = log_.get_feed(); feed != nullptr && feed->shard().slots)
      log_.get_key_copier().check_slots();
    check_target();
  });
}

void ShardReplicator::begin_finish() {
  run_with_recovery([&] {
    if (committer_.checkpoint().phase == Checkpoint::Phase::finishing) return;
    committer_.checkpoint().phase = Checkpoint::Phase::finishing;
    committer_.commit_and_drain();
    executor_ = std::make_unique<PlanExecutor>(context_, knowledge_);
  });
}

void ShardReplicator::step() {
  job_.environment.stop.check();
  if (reader_->next(committer_.get_unconfirmed().empty() ? 20ms : 0ms)) {
    ++progress_.begun_batch_count;
    std::uint64_t end = committer_.checkpoint().position.get_applied_offset() + committer_.get_batch_bytes();
    if (resync_) end = std::min(end, resync_->get_install_offset());
    end = executor_->begin_batch(end);
    while (execute_command() && advance_batch(end)) {
    }
    end_batch();
  } else {
    committer_.drain();
    // A checkpoint without unanswered commands spares the next run their keys.
    constexpr std::int64_t kIdleMs = 50;
    if (committer_.checkpoint().unanswered_bytes > 0 &&
        unix_time_ms() - committer_.get_last_commit_ms() > kIdleMs)
      committer_.commit();
  }
  run_maintenance();
}

bool ShardReplicator::execute_command() {
  try {
    return executor_->execute(*reader_);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::link || error.kind() == ErrorKind::interrupted) throw;
    // The next run then meets the same command first.
    if (!reader_->is_in_transaction() && error.kind() != ErrorKind::no_resume) {
      client_.reset();
      committer_.commit_and_drain();
    }
    throw log_.locate_error(error, *reader_);
  }
}

// Moves to the next command of the batch, if it has one.
bool ShardReplicator::advance_batch(std::uint64_t end) {
  if (!reader_->is_in_transaction())
    return reader_->offset() < end && !committer_.is_full() && reader_->next();
  // A larger transaction is split, so that memory stays bounded here and on the target.
  constexpr std::uint64_t kMaxTransactionBytes = 16 * limits::kMiB;
  constexpr std::size_t kMaxTransactionEntries = 300'000;
  const CommandBatch& commands = committer_.commands();
  if (commands.size_bytes() >
          std::min(destination_.abilities().max_argument_bytes / 2, kMaxTransactionBytes) ||
      commands.entries().size() + 4 * committer_.state_changes().size() > kMaxTransactionEntries) {
    ++committer_.batch().counters.commands_split;
    return false;
  }
  while (!reader_->next(20ms)) job_.environment.stop.check();
  return true;
}

void ShardReplicator::end_batch() {
  // The checkpoint must still move now and then, or it would leave the source's backlog.
  constexpr std::int64_t kMaxCheckpointAgeMs = 10'000;
  source::Feed* const feed = log_.get_feed();
  const flow::Tally& counters = committer_.batch().counters;
  const Checkpoint& checkpoint = committer_.checkpoint();
  if (feed != nullptr) {
    if (knowledge_.last_update_offset !=
        std::exchange(reported_update_offset_, knowledge_.last_update_offset))
      progress_.last_update_ms = feed->timeline().ran_before_ms(knowledge_.last_update_offset);
    if (knowledge_.last_deletion_offset !=
        std::exchange(reported_deletion_offset_, knowledge_.last_deletion_offset))
      progress_.last_deletion_ms = feed->timeline().ran_before_ms(knowledge_.last_deletion_offset);
    progress_.has_ttls = checkpoint.has_ttls || checkpoint.has_field_ttls;
    if (!dirty_keys_.empty()) progress_.has_dirty_keys = true;
  }
  const bool has_content =
      counters.commands_written + counters.commands_filtered + counters.losses.total() > 0 ||
      !committer_.commands().entries().empty() || !committer_.state_changes().empty();
  if (has_content || feed == nullptr ||
      unix_time_ms() - committer_.get_last_commit_ms() > kMaxCheckpointAgeMs) {
    committer_.commit();
  } else {
    committer_.skip_batch();
  }
}

void ShardReplicator::on_confirm(const BatchCommitter::SentBatch& batch) {
  // What follows an overdue batch is planned already, and may have read what that got wrong.
  if (unix_time_ms() > batch.valid_until_ms)
    recovery_.mark_overdue_keys(batch.begin, committer_.checkpoint().position.get_applied_offset());
  if (!dirty_keys_.empty()) progress_.has_dirty_keys = true;
  if (batch.end > batch.begin.get_applied_offset()) backoff_.renew();
  progress_.command_count += batch.counters.commands_written + batch.counters.commands_filtered;
  progress_.confirmed_offset = batch.end;
  if (source::Feed* const feed = log_.get_feed()) feed->acknowledge(batch.end);
}

void ShardReplicator::run_maintenance() {
  const source::StreamPosition& position = committer_.checkpoint().position;
  const source::Feed* const feed = log_.get_feed();
  // A source knows only its present id and the one before.
  const bool has_new_replid = feed != nullptr && feed->replid() != position.replid;
  if (has_new_replid || !committer_.state_changes().empty()) committer_.commit_and_drain();
  if (has_new_replid) executor_->update_registration();
  if (resync_ && position.offset >= resync_->get_install_offset()) {
    ++progress_.begun_batch_count;
    committer_.drain();
    if (!loader_) {
      loader_ = std::make_unique<target::Loader>(destination_.servers(), destination_.abilities(),
                                                 job_.environment.spool, job_.environment.stop);
    }
    const auto resync = std::exchange(resync_, nullptr);
    try {
      ResyncInstaller(context_, *executor_, *resync).install(*loader_);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::exists && error.kind() != ErrorKind::duplicate) throw;
      throw Error(error.kind(), "a key that is copied again: " + error.cause(), {.offset = position.offset});
    }
  }
  if (!resync_ && !dirty_keys_.empty())
    resync_ = std::make_unique<source::KeyResync>(dirty_keys_, log_.get_key_copier(), position.offset,
                                                  job_.environment);
  progress_.has_dirty_keys = !dirty_keys_.empty();
  progress_.confirmed_batch_count =
      progress_.begun_batch_count -
      std::min<std::uint64_t>(committer_.get_unconfirmed().size(), progress_.begun_batch_count);
  if (unix_time_ms() - target_checked_at_ms_ > 1000) check_target();
}

// A master that has failed over while the stream is idle may have lost the last writes.
void ShardReplicator::check_target() {
  target_checked_at_ms_ = unix_time_ms();
  try {
    evicted_key_count_ = confirm_writes(client_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::loss) throw;
    committer_.checkpoint().phase = Checkpoint::Phase::broken;
    committer_.commit_and_drain();
    throw;
  }
}

}  // namespace rdbkit::sync
