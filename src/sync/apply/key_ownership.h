#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "rdbkit/command/plan.h"
#include "shard_context.h"

namespace rdbkit::sync {

/// The first of `source_dbs` that becomes `target_db`. Together with the primary name, it identifies the
/// source key to which a target key belongs unless PreexistingKeys has another origin for it.
[[nodiscard]] std::optional<std::uint64_t> find_primary_db(const filter::KeyScope& scope,
                                                           const std::vector<std::uint64_t>& source_dbs,
                                                           std::uint64_t target_db);
[[nodiscard]] bool is_primary_key(filter::KeyScope& scope, const std::vector<std::uint64_t>& source_dbs,
                                  KeyName source, KeyName target);

/// Checks one shard's accesses against the keys that are not the accessed source key's to change:
/// pre-existing keys, and those that another source key has written under the same name.
class KeyOwnership {
 public:
  enum class Owner : std::uint8_t { same_key, preexisting, other_key };

  /// `shard` must outlive it.
  explicit KeyOwnership(const ShardContext& shard);

  /// Whether any check can have another result than `same_key`.
  [[nodiscard]] bool is_active() const { return may_collide_ || !preexisting_keys_.empty(); }

  /// While names are in dispute, a batch first enqueues its keys and then queries them, in one round trip.
  [[nodiscard]] bool needs_lookahead() const { return has_secondary_keys_; }
  void enqueue_key(KeyName source, KeyName target);
  void query_enqueued_keys();

  /// It may commit the open batch, to see whether the target has the key.
  [[nodiscard]] Owner find_owner(KeyName source, KeyName target);
  /// Whether the target's key, if it exists, comes from `source`.
  [[nodiscard]] bool is_owned_by(KeyName source, KeyName target);
  /// Throws an Error unless the job may write `source` over a key of that owner.
  void check_write(KeyName source, KeyName target, Owner owner);
  /// Records that the job writes the key, or deletes its own.
  void record_write(KeyName source, KeyName target);
  void record_deletion(KeyName target);

  /// The encoded name of the source key that a key of the job comes from.
  [[nodiscard]] std::string find_source_key(KeyName target);

 private:
  [[nodiscard]] bool is_primary(KeyName source, KeyName target);
  [[nodiscard]] bool query_exists(KeyName target) const;
  [[nodiscard]] bool may_exist(const std::string& encoded_target) const;

  const ShardContext& shard_;
  PreexistingKeys& preexisting_keys_;
  filter::KeyScope scope_;
  bool may_collide_;
  bool knows_origins_;
  bool has_secondary_keys_;
  /// The results of the lookahead, and the keys that were written since.
  std::unordered_map<std::string, bool> exists_on_target_;
  std::unordered_map<std::string, bool> enqueued_;
};

}  // namespace rdbkit::sync
