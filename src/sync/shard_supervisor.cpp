#include "shard_supervisor.h"

#include <algorithm>
#include <future>
#include <utility>

namespace rdbkit::sync {

using namespace std::chrono_literals;

ShardSupervisor::ShardSupervisor(JobContext job, source::Feeds& feeds, std::uint64_t rdb_version,
                                 const std::set<std::string>& scripts, const Callbacks& callbacks,
                                 FirstFailure& failure)
    : job_(std::move(job)), feeds_(feeds), callbacks_(callbacks), failure_(failure) {
  job_.shard_count = feeds.size();
  job_.wait_for_other_shards = [this](std::size_t shard) { wait_for_other_shards(shard); };
  for (std::size_t shard = 0; shard < feeds.size(); ++shard) {
    logs_.push_back(
        std::make_unique<source::ReplicationLog>(feeds, shard, rdb_version, job_.environment.stop));
    replicators_.push_back(std::make_unique<ShardReplicator>(job_, shard, *logs_.back(), scripts));
  }
}

ShardSupervisor::~ShardSupervisor() = default;

void ShardSupervisor::run_on_all_shards(std::string_view phase,
                                        const std::function<void(ShardReplicator&)>& action) {
  const auto keep_failure = [this](const std::function<void()>& step) {
    try {
      step();
    } catch (...) {
      failure_.set(std::current_exception());
    }
  };
  progressed_at_ms_ = unix_time_ms();
  std::vector<std::future<void>> tasks;
  tasks.reserve(replicators_.size());
  for (const auto& replicator : replicators_)
    tasks.push_back(std::async(std::launch::async, [&] { keep_failure([&] { action(*replicator); }); }));
  for (const std::future<void>& task : tasks) {
    while (task.wait_for(25ms) != std::future_status::ready) keep_failure([&] { poll(phase); });
  }
  failure_.check();
}

void ShardSupervisor::open(bool resyncs_skipped_keys) {
  run_on_all_shards("starting", [&](ShardReplicator& replicator) {
    if (resyncs_skipped_keys) replicator.resync_skipped_keys();
    replicator.open();
  });
}

FinishAction ShardSupervisor::stream() {
  finish_action_ = FinishAction::keep_streaming;
  run_on_all_shards("streaming", [&](ShardReplicator& replicator) {
    replicator.run([&] { return finish_action_ != FinishAction::keep_streaming; });
  });
  return finish_action_;
}

void ShardSupervisor::catch_up() {
  run_on_all_shards("finishing", [](ShardReplicator& replicator) { replicator.catch_up(); });
}

void ShardSupervisor::begin_finish() {
  run_on_all_shards("finishing", [](ShardReplicator& replicator) { replicator.begin_finish(); });
}

std::int64_t ShardSupervisor::get_last_write_ms() const {
  std::int64_t last_write_ms = 0;
  for (std::size_t shard = 0; shard < replicators_.size(); ++shard) {
    const ShardReplicator::Progress& progress = replicators_[shard]->progress();
    // A server that does not count its clients' deletions can have expired keys only if some have a TTL.
    const std::int64_t client_deletion_ms =
        feeds_.at(shard)->get_last_client_deletion_ms().value_or(progress.has_ttls ? 0 : INT64_MAX);
    last_write_ms = std::max({last_write_ms, progress.last_update_ms.load(),
                              std::min(progress.last_deletion_ms.load(), client_deletion_ms)});
  }
  return last_write_ms;
}

void ShardSupervisor::poll(std::string_view phase) {
  const std::int64_t now_ms = unix_time_ms();
  if (!finish_requested_at_ms_ && phase != "starting" && callbacks_.is_finish_requested())
    finish_requested_at_ms_ = now_ms;
  // A new master's writes are dated only from when the job reaches it, so they may precede the request.
  std::string replids;
  for (std::size_t shard = 0; shard < feeds_.size(); ++shard) replids += feeds_.at(shard)->replid();
  if (std::exchange(last_replids_, replids) != replids && finish_requested_at_ms_)
    finish_requested_at_ms_ = now_ms;
  Status status = {finish_requested_at_ms_ ? "finishing" : phase};
  FinishFacts facts = {finish_requested_at_ms_, job_.settings.finishes_when_quiet, INT64_MAX};
  std::uint64_t confirmed_total = 0;
  for (std::size_t shard = 0; shard < replicators_.size(); ++shard) {
    const ShardReplicator::Progress& progress = replicators_[shard]->progress();
    const auto feed = feeds_.at(shard);
    const std::uint64_t confirmed = std::max(progress.confirmed_offset.load(), feed->first_offset());
    facts.synchronized_at_ms = std::min(facts.synchronized_at_ms, feed->timeline().ran_after_ms(confirmed));
    facts.has_dirty_keys = facts.has_dirty_keys || progress.has_dirty_keys;
    status.commands += progress.command_count;
    status.lag_bytes += feed->bytes_after(confirmed);
    confirmed_total += confirmed;
  }
  // After the offsets, so that it includes every write before them.
  facts.last_write_ms = get_last_write_ms();
  status.lag_ms =
      now_ms - (facts.synchronized_at_ms > 0 ? facts.synchronized_at_ms : job_.settings.target.now_ms);
  has_caught_up_ = has_caught_up_ || (status.lag_ms < 1000 && phase != "starting");
  if (phase == "streaming" && finish_action_ == FinishAction::keep_streaming)
    finish_action_ = choose_finish_action(facts);
  callbacks_.on_status(status);
  check_finish_timeout(status.phase == "finishing"
                           ? static_cast<std::int64_t>(confirmed_total) + facts.synchronized_at_ms
                           : now_ms);
}

// `progress_mark` changes whenever the job gets further.
void ShardSupervisor::check_finish_timeout(std::int64_t progress_mark) {
  const std::int64_t now_ms = unix_time_ms();
  if (std::exchange(last_progress_mark_, progress_mark) != progress_mark) progressed_at_ms_ = now_ms;
  // The connections' own timeouts come first, and name the cause.
  const std::int64_t timeout_ms =
      job_.settings.source.link.read_timeout.count() + job_.settings.target.uri.link.read_timeout.count();
  if (timeout_ms == 0 || now_ms - progressed_at_ms_ <= timeout_ms) return;
  fail(ErrorKind::link, "the finish timed out: the job got no closer to the source's offset in {} ms",
       timeout_ms);
}

void ShardSupervisor::wait_for_other_shards(std::size_t shard) {
  // The caller has nothing unconfirmed, and must show that to a shard that is waiting for it in turn.
  ShardReplicator::Progress& own_progress = replicators_[shard]->progress();
  own_progress.confirmed_batch_count = own_progress.begun_batch_count.load();
  for (const auto& other : replicators_) {
    const std::uint64_t begun_count = other->progress().begun_batch_count;
    while (other->progress().confirmed_batch_count < begun_count) job_.environment.stop.sleep(1ms);
  }
  ++own_progress.begun_batch_count;
}

std::vector<Checkpoint> ShardSupervisor::get_checkpoints() const {
  std::vector<Checkpoint> checkpoints;
  checkpoints.reserve(replicators_.size());
  for (const auto& replicator : replicators_) checkpoints.push_back(replicator->get_checkpoint());
  return checkpoints;
}

std::uint64_t ShardSupervisor::count_dirty_keys() const {
  std::uint64_t count = 0;
  for (const auto& replicator : replicators_) count += replicator->count_dirty_keys();
  return count;
}

flow::Tally ShardSupervisor::get_totals() const {
  flow::Tally totals;
  for (const auto& replicator : replicators_) totals.add(replicator->get_totals());
  return totals;
}

}  // namespace rdbkit::sync
