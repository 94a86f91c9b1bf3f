#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "job_lock.h"
#include "job_record.h"
#include "job_registry.h"
#include "preexisting_keys.h"
#include "rdbkit/filter/key_scope.h"

namespace rdbkit::sync {

/// All that a job keeps on its target, apart from each shard's Checkpoint, with a copy in this process.
/// Thread-safe; each thread passes its own client.
class JobState {
 public:
  using MemberHandler = std::function<void(MemberKind, KeyName)>;
  using CommandHandler = std::function<void(std::vector<std::string> arguments, std::uint16_t slot)>;

  /// All arguments must outlive it.
  JobState(const Settings& settings, JobLock& lock, io::Spool& spool)
      : settings_(settings), lock_(lock), preexisting_keys_(spool) {}

  [[nodiscard]] const JobKeys& keys() const { return lock_.keys(); }
  [[nodiscard]] JobLock& lock() { return lock_; }
  [[nodiscard]] PreexistingKeys& preexisting_keys() { return preexisting_keys_; }
  /// The job's rules, without the pre-existing keys that --skip-existing keeps. The state must outlive it.
  [[nodiscard]] filter::KeyScope make_scope() const;

  [[nodiscard]] JobRecord get_record() const;
  /// Returns nullopt if the target has none.
  std::optional<JobRecord> load_record(target::Client& client);
  void update_record(target::Client& client, const std::function<void(JobRecord&)>& edit);

  /// Lists the job in the target's registry, with further upstream ids. Returns the registry's value.
  std::string register_job(target::Client& client, const std::set<std::string>& upstream_ids);
  /// The scopes of the jobs in `registry` other than this one.
  [[nodiscard]] std::vector<filter::KeyScope> get_other_scopes(std::string_view registry,
                                                               bool includes_finished) const;

  /// Visits the members of the stored key set, some perhaps twice.
  void read_members(target::Client& client, const MemberHandler& handler) const;
  /// Empties `changes` into SADD and SREM commands.
  void write_changes(StateChanges& changes, bool is_cluster, const CommandHandler& handler) const;
  /// The same, outside of any transaction. Unless `is_last`, it waits until there are enough for a round
  /// trip.
  void store_changes(target::Client& client, StateChanges& changes, bool is_last) const;
  /// The commands that store the owner, the record and `registry` again, after one that may have deleted
  /// them.
  void write_fixed_keys(const std::string& registry, const CommandHandler& handler) const;

  void erase_members(target::Client& client) const;
  /// Removes the key set, the record and the registry's entry.
  void erase(target::Client& client) const;

 private:
  [[nodiscard]] std::string get_key_set_name(bool is_cluster, std::uint16_t slot) const;

  const Settings& settings_;
  JobLock& lock_;
  PreexistingKeys preexisting_keys_;
  mutable std::mutex mutex_;
  JobRecord record_;
};

}  // namespace rdbkit::sync
