#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace rdbkit::sync {

/// The names of the keys that hold one job's state on its target, all in database 0.
class JobKeys {
 public:
  /// All jobs of a target share this one.
  static constexpr std::string_view kRegistry = "rdbkit:sync:jobs";

  explicit JobKeys(std::string job_id)
      : id_(std::move(job_id)), prefix_(fmt::format("rdbkit:sync:{}:", id_)) {}

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const std::string& prefix() const { return prefix_; }
  /// The number of the latest run.
  [[nodiscard]] std::string owner() const { return prefix_ + "owner"; }
  [[nodiscard]] std::string record() const { return prefix_ + "job"; }
  [[nodiscard]] std::string finished() const { return prefix_ + "finished"; }
  /// The set of pre-existing keys, dirty keys and origins. In a cluster, a slot's hash tag follows.
  [[nodiscard]] std::string key_set() const { return prefix_ + "keys"; }
  [[nodiscard]] std::string checkpoint(std::size_t shard) const {
    return fmt::format("{}{}", prefix_, shard);
  }
  /// In a cluster, a slot's hash tag follows these: a master's copy of the checkpoint, and one slot's offset.
  [[nodiscard]] std::string checkpoint_copy(std::size_t shard) const { return checkpoint(shard) + ":floor:"; }
  [[nodiscard]] std::string slot_offset(std::size_t shard) const { return checkpoint(shard) + ":"; }

 private:
  std::string id_;
  std::string prefix_;
};

}  // namespace rdbkit::sync
