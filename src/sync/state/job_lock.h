#pragma once

#include "job_keys.h"
#include "rdbkit/target/client.h"

namespace rdbkit::sync {

/// Lets only the latest copy of a job write. That copy stores its number on the target, and then closes the
/// connections of earlier ones, which check the number whenever they connect. Thread-safe.
class JobLock {
 public:
  /// `stop` must outlive the lock.
  JobLock(target::Settings settings, JobKeys keys, const Stop& stop);

  [[nodiscard]] const JobKeys& keys() const { return keys_; }
  [[nodiscard]] std::uint64_t run() const { return run_; }
  /// The settings for the job's other connections. The lock must outlive them.
  [[nodiscard]] target::Settings guard_connections(target::Settings settings);

  /// Comes before the job's first write.
  void acquire(target::Client& client);
  /// For a job that has failed before it wrote anything else. It does what it can at once, and never throws.
  void release() noexcept;
  /// Gives the client's connections a name of their own, and closes older ones of that name, whose commands
  /// may still be on their way. Throws an Error if the target does not allow that.
  void fence(target::Client& client, std::size_t shard) const;
  /// Throws an Error if `run` is that of a later copy.
  void check(std::uint64_t run) const;
  [[nodiscard]] bool is_superseded() const { return is_superseded_; }

 private:
  [[nodiscard]] std::uint64_t read_stored_run();
  [[nodiscard]] bool close_others(target::Client& client, const std::string& connection_name) const;

  target::Settings settings_;
  JobKeys keys_;
  const Stop& stop_;
  std::uint64_t run_;
  std::atomic<bool> is_acquired_ = false;
  mutable std::atomic<bool> is_superseded_ = false;
};

}  // namespace rdbkit::sync
