#pragma once

#include <bitset>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/base/key_name.h"
#include "rdbkit/filter/key_filter.h"
#include "rdbkit/filter/key_patterns.h"

namespace rdbkit::filter {

/// Whether rdbkit itself stores a key of this name on a target: a job's state, or a value under construction.
[[nodiscard]] bool is_internal_key(std::string_view key);

enum class Coverage : std::uint8_t { excluded, covered, unknown };

/// Decides whether a job covers a key and what its name is on the target, and the reverse. Snapshots,
/// commands, flushes, TTL restoration and verification all use it. Each thread needs its own copy.
class KeyScope final : public flow::Selector {
 public:
  /// Called from any thread, for keys that pass the rules.
  using SkipPredicate = std::function<bool(KeyName source, KeyName target)>;

  /// Throws a usage Error for an invalid pattern.
  explicit KeyScope(Rules rules);

  [[nodiscard]] const Rules& rules() const { return rules_; }
  /// Removes single keys from the scope. In a snapshot they count as skipped.
  void add_skip_predicate(SkipPredicate is_skipped);
  /// A copy without the filters on type and TTL.
  [[nodiscard]] KeyScope without_content_filters() const;
  /// Whether the target receives every key under its own name.
  [[nodiscard]] bool is_identity() const { return !rules_.drops_keys() && !rules_.renames() && !is_skipped_; }

  // From the source to the target.

  [[nodiscard]] bool covers_db(std::uint64_t source_db) const;
  [[nodiscard]] std::uint64_t map_db(std::uint64_t source_db) const;
  /// The target's name for a key, judged by its database and name alone; nullopt if it is not covered. A new
  /// name is stored in `arena`, and an unchanged one is `key` itself.
  [[nodiscard]] std::optional<PaddedView> map_key(std::uint64_t source_db, PaddedView key, Arena& arena);
  /// Whether a name passes the patterns. Channels are filtered in this way.
  [[nodiscard]] bool matches_patterns(PaddedView name);
  /// What the filters on type and TTL say of a key whose type is all that is known, or not even that.
  [[nodiscard]] Coverage classify_type(std::optional<rdb::Type> type) const;
  [[nodiscard]] bool covers_content(rdb::Type type, bool has_ttl) const;
  /// Why those filters drop a key of a dump, or nullopt if they keep it.
  [[nodiscard]] std::optional<flow::Fate> filter_content(const rdb::Record& key,
                                                         const rdb::DumpInfo& source) const;

  // From the target back to the source. These judge databases and names alone.

  [[nodiscard]] bool covers_target_db(std::uint64_t target_db) const;
  [[nodiscard]] bool covers_target_key(KeyName target);
  /// The covered source names that become `target_key`. The first is its primary name: renamed names come
  /// before the unchanged one.
  [[nodiscard]] std::vector<std::string> find_source_keys(std::string_view target_key);
  /// Whether `source_key`, which becomes `target_key`, is that primary name.
  [[nodiscard]] bool is_primary_name(std::string_view source_key, std::string_view target_key);

  // As a selector of a snapshot's keys.

  [[nodiscard]] std::unique_ptr<Selector> clone() const override { return std::make_unique<KeyScope>(*this); }
  std::optional<flow::Fate> judge(const rdb::Record& key, const rdb::DumpInfo& source) override;
  void rename(rdb::Record& record, Arena& arena) const override;

 private:
  [[nodiscard]] bool covers_name(PaddedView key);
  [[nodiscard]] PaddedView rename_key(PaddedView key, Arena& arena) const;
  [[nodiscard]] std::int64_t get_expiry_cutoff_ms(const rdb::DumpInfo& source) const;

  Rules rules_;
  std::bitset<rdb::kTypeCount> types_;
  KeyPatterns included_;
  KeyPatterns excluded_;
  SkipPredicate is_skipped_;
};

}  // namespace rdbkit::filter
