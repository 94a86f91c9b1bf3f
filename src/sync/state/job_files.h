#pragma once

#include <string>

#include "rdbkit/sync/settings.h"

namespace rdbkit::sync {

/// What tells a job from others that write to the same target: its name, or else where its source is.
[[nodiscard]] std::string compute_job_id(const Settings& settings);
/// Of the settings that decide which keys the target gets, and how.
[[nodiscard]] std::string compute_rules_hash(const Settings& settings);

/// What a job keeps in the spool directory from one run to the next.
class JobFiles {
 public:
  explicit JobFiles(const Settings& settings);

  /// A shard's snapshot, for as long as it is being loaded.
  [[nodiscard]] std::string snapshot(std::size_t shard) const {
    return fmt::format("{}.{}.rdb", stem_, shard);
  }
  void remove_snapshots() const;

  /// What begins the paths of the received commands.
  [[nodiscard]] const std::string& log_path() const { return stem_; }
  [[nodiscard]] std::string marker() const { return stem_ + ".finished"; }
  [[nodiscard]] bool has_finished() const;
  void set_finished(bool has_finished) const;

 private:
  std::string stem_;
};

}  // namespace rdbkit::sync
