#include "snapshot_loader.h"

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "apply/key_ownership.h"
#include "loop_detector.h"
#include "rdbkit/flow/each_record.h"
#include "rdbkit/net/info.h"
#include "rdbkit/source/duplicates.h"
#include "rdbkit/target/preflight.h"
#include "target_survey.h"

namespace rdbkit::sync {
namespace {

using rdb::Record;
using Purpose = target::Task::Purpose;

target::Task make_task(Purpose purpose, command::ExpiryPolicy expiry) {
  return {.purpose = purpose, .map_deadline = [expiry](std::int64_t at_ms) { return expiry.defer(at_ms); }};
}

// Does what a scope does, and keeps the value of the source's registry of jobs, which that drops.
class RegistryCapture final : public flow::Selector {
 public:
  RegistryCapture(filter::KeyScope scope, std::string& registry)
      : scope_(std::move(scope)), registry_(registry) {}

  [[nodiscard]] std::unique_ptr<Selector> clone() const override {
    return std::make_unique<RegistryCapture>(*this);
  }
  std::optional<flow::Fate> judge(const Record& key, const rdb::DumpInfo& source) override {
    if (key.key == JobKeys::kRegistry && key.db == 0 && key.type == rdb::Type::string)
      registry_ = rdb::aux_value(key);
    return scope_.judge(key, source);
  }
  void rename(Record& record, Arena& arena) const override { scope_.rename(record, arena); }

 private:
  filter::KeyScope scope_;
  std::string& registry_;
};

}  // namespace

void undo_interrupted_load(const AttemptContext& attempt, const StoredJob& stored) {
  if (attempt.settings().mirrors) return attempt.erase_checkpoints(stored.checkpoints.size());
  std::vector<source::Origin> snapshots;
  target::Task task = make_task(Purpose::remove_same, attempt.job.expiry);
  for (const std::optional<Checkpoint>& checkpoint : stored.checkpoints) {
    if (!checkpoint) continue;
    task.target_was_empty = checkpoint->target_was_empty;
    const std::uint64_t shard_count = checkpoint->shard_count;
    while (snapshots.size() < shard_count) snapshots.emplace_back(attempt.files.snapshot(snapshots.size()));
  }
  if (::access(attempt.files.snapshot(0).c_str(), F_OK) != 0) {
    fail(ErrorKind::no_resume,
         "an earlier run stopped while it loaded its snapshot, and {} is gone, which tells its keys from the "
         "target's others",
         attempt.files.snapshot(0));
  }
  attempt.callbacks.log("an earlier run stopped while it loaded its snapshot; removing those keys");
  // A pre-existing key may equal the snapshot's.
  io::DiskMap preexisting_keys(attempt.job.environment.spool, 8 * limits::kMiB);
  attempt.job.state.read_members(attempt.client(), [&](MemberKind kind, KeyName name) {
    if (kind == MemberKind::preexisting) preexisting_keys.assign(name.encode());
  });
  filter::KeyScope scope(attempt.settings().rules);
  scope.add_skip_predicate(
      [&](KeyName /*source*/, KeyName target) { return preexisting_keys.contains(target.encode()); });
  // Without a record, 1.0.0 has begun the load, and stored no list of the keys that --skip-existing keeps.
  if (stored.record || task.target_was_empty || get_conflict_mode(attempt.settings()) != ConflictMode::skip) {
    source::Inputs inputs(snapshots, false, attempt.job.environment);
    attempt.destination.visit({[&] { return inputs.read(); }, &scope, attempt.callbacks.drive}, task);
  } else {
    fail(ErrorKind::no_resume,
         "version 1.0.0 stopped while it loaded its snapshot, and did not list the keys that it skipped");
  }
  attempt.erase_checkpoints(stored.checkpoints.size());
}

void SnapshotLoader::create_checkpoints() {
  for (std::size_t shard = 0; shard < feeds_.size(); ++shard) {
    const auto feed = feeds_.at(shard);
    Checkpoint& checkpoint = checkpoints_.emplace_back();
    checkpoint.rules_hash = compute_rules_hash(attempt_.settings());
    checkpoint.shard_count = feeds_.size();
    if (feed->shard().slots) checkpoint.slots = *feed->shard().slots;
    checkpoint.position = {feed->replid(), feed->first_offset(), 0, 0, feed->first_offset()};
    checkpoint.ran_after_ms = feed->timeline().ran_after_ms(feed->first_offset());
    upstream_ids_.insert(feed->replid());
  }
}

void SnapshotLoader::reject_own_source() const {
  // A replica has its master's replication id.
  const std::set<std::string> target_ids = query_replication_ids(attempt_.client());
  for (std::size_t shard = 0; shard < feeds_.size(); ++shard) {
    if (target_ids.contains(feeds_.at(shard)->replid()))
      fail(ErrorKind::refused,
           "the source and the target are the same server, or the source is a replica of the target");
  }
}

void SnapshotLoader::load(std::size_t old_shard_count) {
  const Settings& settings = attempt_.settings();
  source::Inputs inputs(feeds_.take_snapshots(), attempt_.job.environment);
  const RegistryCapture scope(filter::KeyScope(settings.rules), record_.source_registry);
  source::DuplicateFinder duplicates(flow::OnDuplicate::fail, attempt_.job.environment.spool,
                                     "change the renames, or leave one out");
  const flow::Passes keys = {[&] { return duplicates.without_duplicates(inputs.read()); }, &scope,
                             attempt_.callbacks.drive};
  if (settings.rules.renames()) keys.run("checking", duplicates);
  inventory_ = take_inventory(keys, attempt_.destination.servers(), attempt_.destination.abilities());

  create_checkpoints();
  for (std::size_t shard = 0; shard < checkpoints_.size(); ++shard) {
    Checkpoint& checkpoint = checkpoints_[shard];
    checkpoint.position.db = inventory_.dumps.at(shard).stream_db;
    checkpoint.source_version = static_cast<std::uint64_t>(inventory_.dumps.at(shard).version);
    checkpoint.has_ttls = inventory_.has_deadlines;
    checkpoint.has_field_ttls =
        inventory_.has_field_deadlines && attempt_.destination.abilities().dialect.has_field_ttls();
    checkpoint.source_dbs.assign_range(std::views::keys(inventory_.dbs));
  }
  if (settings.source.link.discards_snapshot && old_shard_count == 0) return begin_without_keys();

  attempt_.destination.servers().start_over(attempt_.job.environment.stop);
  check_target(inventory_, attempt_.destination.abilities(), attempt_.client());
  reject_own_source();
  const bool was_empty = is_target_empty();
  std::optional<TargetSurvey> survey;
  if (!was_empty) survey.emplace(attempt_, keys, old_shard_count > 0);
  inspect_source_keys({keys.open, nullptr, keys.drive});
  for (Checkpoint& checkpoint : checkpoints_) checkpoint.target_was_empty = was_empty;
  list_loaded_libraries();

  store_initial_state(old_shard_count);
  const std::uint64_t deleted_count = survey ? survey->delete_stale_keys() : 0;
  attempt_.tally.keys_deleted = deleted_count;
  write_keys(keys);
  const bool replaces = settings.target.on_existing_key == target::OnExisting::replace;
  (replaces ? attempt_.tally.keys_replaced : attempt_.tally.existing_keys) +=
      survey ? survey->get_conflict_count() : 0;
  attempt_.tally.keys_deleted = deleted_count;
  attempt_.callbacks.report_existing(attempt_.tally.existing_keys, record_.skipped_libraries);

  record_.snapshot_losses = attempt_.tally.losses;
  attempt_.job.state.update_record(attempt_.client(), [&](JobRecord& record) { record = record_; });
  for (Checkpoint& checkpoint : checkpoints_) checkpoint.phase = Checkpoint::Phase::streaming;
  attempt_.store_checkpoints(checkpoints_);
  attempt_.callbacks.log(fmt::format("loaded the snapshot: {} keys, {} replaced, {} deleted",
                                     attempt_.tally.keys[flow::Fate::written], attempt_.tally.keys_replaced,
                                     deleted_count));
}

// One key is the job's lock.
bool SnapshotLoader::is_target_empty() const { return key_count(attempt_.client()) == 1; }

// Finds what the inventory cannot, since that sees the keys under their new names.
void SnapshotLoader::inspect_source_keys(const flow::Passes& all_keys) {
  LoopDetector loops(record_.source_registry, record_.uid, attempt_.client());
  upstream_ids_.insert_range(loops.get_upstream_ids());
  filter::KeyScope scope(attempt_.settings().rules);
  if (!scope.rules().renames() && !loops.has_loop() && !inventory_.has_deadlines &&
      !inventory_.has_field_deadlines)
    return;

  PreexistingKeys& preexisting_keys = attempt_.job.state.preexisting_keys();
  std::vector<std::uint64_t> source_dbs;
  Arena arena;
  StateChanges unstored;
  flow::EachRecord inspector([&](const flow::Batch& batch, const Record& key, flow::Tally& /*tally*/) {
    if (key.kind != Record::Kind::key || scope.judge(key, *batch.source)) return;
    if (!std::ranges::contains(source_dbs, key.db)) source_dbs.push_back(key.db);
    arena.clear();
    unstored.clear();
    const KeyName source = {key.db, key.key};
    const KeyName target = {scope.map_db(key.db), scope.map_key(key.db, key.key, arena).value_or(key.key)};
    loops.check_key(source);
    if (key.expires() || key.type == rdb::Type::ttlhash) attempt_.job.ttl_names.add(target.key);
    if (!is_primary_key(scope, source_dbs, source, target) && !preexisting_keys.contains(target))
      preexisting_keys.set_origin(target, source, unstored);
  });
  all_keys.run("listing", inspector);
  for (Checkpoint& checkpoint : checkpoints_) checkpoint.source_dbs = source_dbs;
}

// A library that the target has already stays pre-existing even if its code is the same.
void SnapshotLoader::list_loaded_libraries() {
  record_.loaded_libraries.insert_range(std::views::keys(inventory_.libraries));
  if (inventory_.libraries.empty() ||
      attempt_.settings().target.on_existing_library == target::OnExisting::replace)
    return;
  // An interrupted load may have loaded some.
  const std::set<std::string> loaded_before = attempt_.job.state.get_record().loaded_libraries;
  for (const std::size_t master : attempt_.destination.servers().masters()) {
    for (const resp::Reply& library : attempt_.client().call(master, {"FUNCTION", "LIST"}).items) {
      if (const std::string& name = library.member("library_name").text; !loaded_before.contains(name))
        record_.loaded_libraries.erase(name);
    }
  }
}

// The key set comes before the checkpoints, so that a load that is interrupted can be undone.
void SnapshotLoader::store_initial_state(std::size_t old_shard_count) {
  JobState& state = attempt_.job.state;
  has_written_ = true;
  attempt_.erase_checkpoints(old_shard_count);
  attempt_.files.set_finished(false);
  attempt_.client().require_for_key({"DEL", state.keys().finished()});
  state.update_record(attempt_.client(), [&](JobRecord& record) { record = record_; });
  state.register_job(attempt_.client(), upstream_ids_);
  store_key_set();
  attempt_.store_checkpoints(checkpoints_);
}

void SnapshotLoader::store_key_set() {
  JobState& state = attempt_.job.state;
  StateChanges changes;
  const auto add = [&](MemberKind kind, KeyName name, KeyName target) {
    changes.emplace_back(kind, name, target.key, true);
    state.store_changes(attempt_.client(), changes, false);
  };
  state.preexisting_keys().for_each([&](KeyName target) { add(MemberKind::preexisting, target, target); });
  state.preexisting_keys().for_each_origin(
      [&](KeyName target, KeyName source) { add(MemberKind::origin, source, target); });
  state.store_changes(attempt_.client(), changes, true);
}

void SnapshotLoader::write_keys(flow::Passes keys) {
  JobState& state = attempt_.job.state;
  const filter::KeyScope scope = state.make_scope();
  keys.selector = &scope;
  // Keys that someone has written since the survey.
  io::DiskMap late_keys(attempt_.job.environment.spool, limits::kMiB);
  target::Task task = make_task(Purpose::write, attempt_.job.expiry);
  task.target_was_empty = checkpoints_.front().target_was_empty;
  task.deletes_expired_keys = !task.target_was_empty;
  task.on_existing = [&](const flow::Batch& /*batch*/, const Record& key) {
    attempt_.callbacks.on_existing_key(key.db, key.key);
    late_keys.assign(KeyName{key.db, key.key}.encode());
  };
  bool has_restarted = false;
  record_.skipped_libraries = attempt_.destination.load(keys, inventory_, task, attempt_.tally, [&] {
    late_keys.clear();
    has_restarted = true;
  });
  for (const std::string& name : record_.skipped_libraries) record_.loaded_libraries.erase(name);
  StateChanges unstored;
  late_keys.for_each([&](const std::string& name, const std::string& /*value*/) {
    state.preexisting_keys().add(KeyName::decode(name), unstored);
    unstored.clear();
  });
  // A master that has failed over may have lost its part of the set.
  if (has_restarted || !late_keys.empty()) store_key_set();
}

void SnapshotLoader::start_at(const source::StreamPosition& position) {
  create_checkpoints();
  checkpoints_.front().position = position;
  begin_without_keys();
}

// Any key may have a TTL then, and any of the usual databases may have keys.
void SnapshotLoader::begin_without_keys() {
  constexpr std::uint64_t kUsualDbCount = 16;
  reject_own_source();
  attempt_.job.ttl_names.add_all();
  record_.knows_origins = false;
  for (Checkpoint& checkpoint : checkpoints_) {
    checkpoint.phase = Checkpoint::Phase::streaming;
    checkpoint.has_ttls = true;
    checkpoint.has_field_ttls = attempt_.destination.abilities().dialect.has_field_ttls();
    checkpoint.source_dbs.assign_range(std::views::iota(std::uint64_t{0}, kUsualDbCount));
  }
  store_initial_state(0);
}

}  // namespace rdbkit::sync
