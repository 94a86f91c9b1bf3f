#include "target_survey.h"

#include <set>
#include <utility>

#include "rdbkit/flow/each_record.h"
#include "rdbkit/io/sorter.h"
#include "target_scan.h"

namespace rdbkit::sync {
namespace {

// The first byte of a sorter's entry, before the encoded name.
constexpr char kInSnapshot = 1;
constexpr char kHasCoveredContent = 2;
constexpr char kOfOtherJob = 4;

}  // namespace

// Both lists of names are sorted by hash, and the snapshot's come first among equal hashes.
TargetSurvey::TargetSurvey(const AttemptContext& attempt, const flow::Passes& snapshot, bool is_replacement)
    : attempt_(attempt),
      mode_(get_conflict_mode(attempt.settings())),
      stale_keys_("the target's stale keys", rdb::Family::redis, attempt.job.environment) {
  io::Sorter sorter(attempt.job.environment.spool, 16 * limits::kMiB);
  const auto add = [&](KeyName name, char flags) {
    const std::string encoded = name.encode();
    sorter.add(std::hash<std::string>()(encoded), flags + encoded);
  };
  flow::EachRecord lister([&](const flow::Batch& /*batch*/, const rdb::Record& key, flow::Tally& /*tally*/) {
    if (key.kind != rdb::Record::Kind::key || attempt.destination.abilities().dialect.lacks(key.type)) return;
    add({key.db, key.key}, kInSnapshot);
    deletions_.is_source_lost = false;
  });
  deletions_.is_source_lost = is_replacement || attempt.settings().stops_on_flush;
  snapshot.run("listing", lister);

  filter::KeyScope scope(attempt.settings().rules);
  std::vector<filter::KeyScope> other_scopes =
      attempt.job.state.get_other_scopes(read_registry(attempt.client()), false);
  try {
    scan_target(scope, attempt.client(), [&](std::uint64_t db, std::vector<TargetKey>& keys) {
      if (mode_ == ConflictMode::mirror) read_key_content(scope, other_scopes, db, keys, attempt.client());
      for (const TargetKey& key : keys) {
        add({db, key.name}, static_cast<char>((key.has_covered_content(scope) ? kHasCoveredContent : 0) |
                                              (is_covered_by_any(other_scopes, db, key) ? kOfOtherJob : 0)));
      }
    });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::refused) throw;
    throw error.with_advice(
        "; a target that has keys must allow +scan +smembers, so that they can be protected");
  }

  std::uint64_t current_hash = 0;
  std::set<std::string, std::less<>> snapshot_names;
  std::set<std::string, std::less<>> target_names;
  sorter.drain([&](std::uint64_t hash, std::string_view entry) {
    if (std::exchange(current_hash, hash) != hash) {
      snapshot_names.clear();
      target_names.clear();
    }
    const std::string_view name = entry.substr(1);
    if (entry.front() == kInSnapshot) {
      snapshot_names.emplace(name);
    } else if (target_names.emplace(name).second) {
      classify_key(KeyName::decode(name), snapshot_names.contains(name), entry.front());
    }
    return true;
  });
  if (mode_ == ConflictMode::fail) attempt.callbacks.report_existing(conflict_count_, {});
  check_deletions(deletions_, attempt.settings().max_delete);
}

void TargetSurvey::classify_key(KeyName target, bool is_in_snapshot, char flags) {
  const bool replaces = mode_ == ConflictMode::replace || mode_ == ConflictMode::mirror;
  const bool has_covered_content = (flags & kHasCoveredContent) != 0;
  if (has_covered_content) ++deletions_.covered;
  if (is_in_snapshot) {
    ++conflict_count_;
    if (replaces) return;
    attempt_.callbacks.on_existing_key(target.db, target.key);
  } else if (mode_ == ConflictMode::mirror && has_covered_content) {
    ++deletions_.deleted;
    if ((flags & kOfOtherJob) != 0) ++deletions_.of_other_jobs;
    return stale_keys_.add_name(target.db, target.key);
  }
  // They are stored once the job may write.
  StateChanges unstored;
  attempt_.job.state.preexisting_keys().add(target, unstored);
}

std::uint64_t TargetSurvey::delete_stale_keys() {
  if (deletions_.deleted > 0)
    attempt_.destination.visit(stale_keys_.passes(nullptr, attempt_.callbacks.drive),
                               {.purpose = target::Task::Purpose::remove});
  return deletions_.deleted;
}

}  // namespace rdbkit::sync
