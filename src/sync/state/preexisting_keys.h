#pragma once

#include <optional>
#include <string>

#include "rdbkit/base/limits.h"
#include "rdbkit/io/disk_map.h"
#include "state_change.h"

namespace rdbkit::sync {

/// Whose the target's keys are: the covered keys that the job has not written, and the origin of those whose
/// renames can collide. Every write and deletion is checked against it. It spills to disk, and is
/// thread-safe. Each modification adds to `changes` what the target must store.
class PreexistingKeys {
 public:
  /// `spool` must outlive it.
  explicit PreexistingKeys(io::Spool& spool)
      : keys_(spool, 8 * limits::kMiB), origins_(spool, 8 * limits::kMiB) {}

  [[nodiscard]] bool empty() const { return keys_.empty(); }
  [[nodiscard]] bool contains(KeyName target) const { return !empty() && keys_.contains(target.encode()); }
  void add(KeyName target, StateChanges& changes) {
    if (keys_.assign(target.encode()))
      changes.emplace_back(MemberKind::preexisting, target, target.key, true);
  }
  void remove(KeyName target, StateChanges& changes) {
    if (keys_.erase(target.encode()))
      changes.emplace_back(MemberKind::preexisting, target, target.key, false);
  }
  void for_each(const std::function<void(KeyName)>& handler) const {
    keys_.for_each(
        [&](const std::string& name, const std::string& /*value*/) { handler(KeyName::decode(name)); });
  }

  [[nodiscard]] bool has_origins() const { return !origins_.empty(); }
  /// The encoded source name of a key, unless that is its primary one.
  [[nodiscard]] std::optional<std::string> find_origin(KeyName target) const {
    return has_origins() ? origins_.find(target.encode()) : std::nullopt;
  }
  void set_origin(KeyName target, KeyName source, StateChanges& changes) {
    clear_origin(target, changes);
    origins_.assign(target.encode(), source.encode());
    changes.emplace_back(MemberKind::origin, source, target.key, true);
  }
  void clear_origin(KeyName target, StateChanges& changes) {
    const std::optional<std::string> origin = find_origin(target);
    if (origin && origins_.erase(target.encode()))
      changes.emplace_back(MemberKind::origin, KeyName::decode(*origin), target.key, false);
  }
  void for_each_origin(const std::function<void(KeyName target, KeyName source)>& handler) const {
    origins_.for_each([&](const std::string& target, const std::string& source) {
      handler(KeyName::decode(target), KeyName::decode(source));
    });
  }

 private:
  io::DiskMap keys_;
  io::DiskMap origins_;
};

}  // namespace rdbkit::sync
