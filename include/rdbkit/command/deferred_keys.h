#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "rdbkit/command/expiry_policy.h"
#include "rdbkit/command/plan.h"
#include "rdbkit/io/sorter.h"

namespace rdbkit::command {

/// The name by which EVALSHA knows a script.
[[nodiscard]] std::string compute_script_id(std::string_view body);

/// The keys that may have a deferred expiry time on the target after a part of an AOF.
class DeferredKeyBatch {
 public:
  void add_key(KeyName target, std::int64_t deferred_ms, bool is_for_fields);
  /// For a command that is sent, which may also transfer an expiry time to another key.
  void add_command(const Plan& plan);
  void add_swap(std::uint64_t first_db, std::uint64_t second_db) {
    swapped_dbs_.insert({first_db, second_db});
  }

 private:
  friend class DeferredKeys;

  std::vector<std::string> encoded_names_;
  std::set<std::uint64_t> swapped_dbs_;
  std::optional<std::int64_t> earliest_ms_;
  bool has_fields_ = false;
};

/// The same for a whole replay, in bounded memory. A replay has no source that tells the exact TTLs at its
/// end, so a script on the target subtracts the delay.
class DeferredKeys {
 public:
  /// `spool` must outlive it.
  DeferredKeys(ExpiryPolicy policy, io::Spool& spool);

  /// Empties `batch`. Batches must come in the order of the source.
  void merge(DeferredKeyBatch& batch);
  /// If the target's clock passes this time during the replay, a key may have expired too early.
  [[nodiscard]] std::optional<std::int64_t> get_earliest_expiry_ms() const { return total_.earliest_ms_; }

  /// Writes the commands that restore the exact TTLs. Each must run exactly once. Call it once.
  void write_restoring_commands(Outlet& out);
  /// Writes a command that fails if that earliest time has passed.
  void write_time_check(Outlet& out) const;

 private:
  ExpiryPolicy policy_;
  DeferredKeyBatch total_;
  io::Sorter names_;
};

}  // namespace rdbkit::command
