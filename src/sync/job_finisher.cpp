#include "job_finisher.h"

#include <algorithm>

#include "rdbkit/filter/target_selector.h"
#include "rdbkit/net/locate.h"
#include "rdbkit/source/inputs.h"
#include "rdbkit/target/preflight.h"
#include "target_scan.h"

namespace rdbkit::sync {
namespace {

bool has_any(std::span<const Checkpoint> checkpoints, bool Checkpoint::* flag) {
  return std::ranges::any_of(checkpoints, flag);
}

// Reads the keys of `uri` that may have TTLs, and sets their expiry times on the target. That can be
// repeated.
void copy_expiry_times(const AttemptContext& attempt, net::Uri uri, std::span<const Checkpoint> checkpoints,
                       const flow::Selector& selector, const target::Task& task) {
  const bool has_field_ttls = has_any(checkpoints, &Checkpoint::has_field_ttls);
  if (!has_field_ttls && !has_any(checkpoints, &Checkpoint::has_ttls)) return;
  source::Environment environment = attempt.job.environment;
  std::unique_ptr<source::Inputs> inputs;
  const auto receive = [&] {
    inputs = std::make_unique<source::Inputs>(std::vector<source::Origin>{uri}, false, environment);
    inputs->connect();
    inputs->keep(source::Inputs::Keep::snapshots);
  };
  try {
    // That scan is cheap, but does not show a key's type.
    environment.choice = {.only_deadlines = true, .with_hashes = has_field_ttls};
    if (!attempt.settings().rules.judges_content()) net::retry(uri.link, environment.stop, receive);
  } catch (const Error& error) {
    // A source may allow only a replica, or hide the keys that have expired.
    if (error.kind() != ErrorKind::refused) throw;
    inputs.reset();
  }
  environment.choice = {};
  if (!inputs) net::retry(uri.link, environment.stop, receive);
  attempt.destination.visit({[&] { return inputs->read(); }, &selector, attempt.callbacks.drive}, task);
}

// What the source changes meanwhile is corrected by the stream.
void restore_ttls_from_source(const AttemptContext& attempt, std::span<const Checkpoint> checkpoints) {
  filter::KeyScope scope(attempt.settings().rules);
  if (const PreexistingKeys& preexisting_keys = attempt.job.state.preexisting_keys();
      !preexisting_keys.empty())
    scope.add_skip_predicate(
        [&](KeyName /*source*/, KeyName target) { return preexisting_keys.contains(target); });
  copy_expiry_times(attempt, attempt.settings().source, checkpoints, scope,
                    {.purpose = target::Task::Purpose::set_deadlines});
}

void restore_ttls_from_target(const AttemptContext& attempt, std::span<const Checkpoint> checkpoints) {
  const PreexistingKeys& preexisting_keys = attempt.job.state.preexisting_keys();
  // Another job's keys are left to that job.
  std::vector<filter::KeyScope> other_scopes =
      attempt.job.state.get_other_scopes(read_registry(attempt.client()), true);
  const filter::TargetSelector selector(
      filter::KeyScope(attempt.settings().rules), [&, other_scopes](KeyName target) mutable {
        return preexisting_keys.contains(target) ||
               std::ranges::any_of(other_scopes,
                                   [&](filter::KeyScope& scope) { return scope.covers_target_key(target); });
      });
  net::Uri uri = attempt.settings().target.uri;
  uri.link.scans = true;
  if (attempt.destination.servers().is_cluster()) uri.topology = net::Uri::Topology::cluster;
  // Someone else may have written a key since the job stopped, so none is made to expire within the delay.
  const command::ExpiryPolicy expiry = attempt.job.expiry;
  const std::int64_t min_expire_at_ms = attempt.destination.servers().get_time_ms() + expiry.delay_ms;
  const auto restore = [=](std::int64_t at_ms) {
    return std::max(expiry.restore(at_ms), std::min(at_ms, min_expire_at_ms));
  };
  copy_expiry_times(attempt, uri, checkpoints, selector,
                    {.purpose = target::Task::Purpose::set_deadlines, .map_deadline = restore});
}

}  // namespace

void remove_state(const AttemptContext& attempt, std::size_t shard_count) {
  constexpr int kMarkerTtlSeconds = 30 * 24 * 3600;
  attempt.files.set_finished(true);
  net::retry(attempt.settings().target.uri.link, attempt.job.environment.stop, [&] {
    attempt.destination.servers().start_over(attempt.job.environment.stop);
    // A restart with a new spool directory would overwrite what the application has written since.
    if (attempt.settings().target.on_existing_key == target::OnExisting::replace) {
      attempt.client().require_for_key({"SET", attempt.job.state.keys().finished(),
                                        "rdbkit finished job, version 1", "EX",
                                        std::to_string(kMarkerTtlSeconds)});
    }
    attempt.erase_checkpoints(shard_count);
    attempt.job.state.erase(attempt.client());
    attempt.client().require_for_key({"DEL", attempt.job.state.keys().owner()});
  });
}

void stream_until_finished(const AttemptContext& attempt, ShardSupervisor& supervisor) {
  const bool allows_loss = attempt.settings().target.allow_loss;
  for (bool is_finished = false; !is_finished;) {
    const bool has_writes = supervisor.stream() == FinishAction::reject_writes;
    if (has_writes && !allows_loss) {
      fail(ErrorKind::loss,
           "the source is still receiving writes, which would not reach the target; stop them, as with "
           "CLIENT PAUSE "
           "600000 WRITE, and run the same command again, or finish without them with --allow-loss");
    }
    const std::int64_t last_write_ms = supervisor.get_last_write_ms();
    const auto is_quiet = [&] {
      return supervisor.get_last_write_ms() == last_write_ms && supervisor.count_dirty_keys() == 0;
    };
    supervisor.catch_up();
    if (!has_writes && !is_quiet()) continue;

    supervisor.begin_finish();
    attempt.destination.servers().start_over(attempt.job.environment.stop);
    restore_ttls_from_source(attempt, supervisor.get_checkpoints());
    supervisor.catch_up();
    is_finished = has_writes || is_quiet();
    if (has_writes) attempt.tally.losses[rdb::Loss::unapplied_write] += 1 + supervisor.count_dirty_keys();
  }
  attempt.destination.confirm();
}

bool has_shared_keys(const AttemptContext& attempt, std::span<filter::KeyScope> other_scopes) {
  filter::KeyScope scope(attempt.settings().rules);
  bool has_shared_key = false;
  scan_target(scope, attempt.client(), [&](std::uint64_t db, std::vector<TargetKey>& keys) {
    if (has_shared_key) return;
    read_key_content(scope, other_scopes, db, keys, attempt.client());
    has_shared_key = std::ranges::any_of(keys, [&](const TargetKey& key) {
      return key.has_covered_content(scope) && is_covered_by_any(other_scopes, db, key);
    });
  });
  return has_shared_key;
}

void finish_without_source(const AttemptContext& attempt, const StoredJob& stored, std::string_view cause) {
  std::vector<Checkpoint> checkpoints;
  for (const std::optional<Checkpoint>& checkpoint : stored.checkpoints) {
    if (checkpoint) checkpoints.push_back(*checkpoint);
  }
  attempt.settings().target.warn(fmt::format("finishing at offset {} without the source: {}",
                                             checkpoints.front().position.offset, cause));
  attempt.tally.losses += attempt.job.state.get_record().snapshot_losses;
  for (const Checkpoint& checkpoint : checkpoints) attempt.tally.losses += checkpoint.losses;
  ++attempt.tally.losses[rdb::Loss::unapplied_write];
  attempt.job.state.read_members(attempt.client(), [&](MemberKind kind, KeyName name) {
    StateChanges unstored;
    if (kind == MemberKind::preexisting) attempt.job.state.preexisting_keys().add(name, unstored);
    if (kind == MemberKind::dirty) ++attempt.tally.losses[rdb::Loss::unapplied_write];
  });

  // The delay must not be subtracted twice, so a finish that was interrupted leaves the TTLs as they are.
  if (std::ranges::contains(checkpoints, Checkpoint::Phase::finishing, &Checkpoint::phase)) {
    attempt.settings().target.warn(
        fmt::format("an earlier finish was interrupted, so some TTLs stay {} ms longer than the source's",
                    attempt.job.expiry.delay_ms));
  } else {
    for (Checkpoint& checkpoint : checkpoints) checkpoint.phase = Checkpoint::Phase::finishing;
    attempt.store_checkpoints(checkpoints);
    restore_ttls_from_target(attempt, checkpoints);
  }
  remove_state(attempt, stored.checkpoints.size());
}

void reject_finished_job(const AttemptContext& attempt, const std::function<StoredJob()>& read_stored_job) {
  if (attempt.settings().starts_over) return;
  const JobKeys& keys = attempt.job.state.keys();
  const bool has_marker_key = !attempt.client().require_for_key({"GET", keys.finished()}).text.empty();
  if (!has_marker_key && !attempt.files.has_finished()) return;
  // The finish may have been interrupted.
  if (const StoredJob stored = read_stored_job(); stored.has_checkpoint() || stored.record) {
    attempt.erase_checkpoints(stored.checkpoints.size());
    attempt.job.state.erase(attempt.client());
  }
  attempt.client().require_for_key({"DEL", keys.owner()});
  if (!holds_keys(attempt.client())) return;
  fail(ErrorKind::exists,
       "this job has finished, and its target may be the primary by now; --start-over runs it again "
       "(recorded in {})",
       has_marker_key ? "the target's key " + keys.finished() : attempt.files.marker());
}

}  // namespace rdbkit::sync
