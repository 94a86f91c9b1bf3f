#pragma once

#include <atomic>
#include <unordered_map>
#include <vector>

#include "rdbkit/base/key_name.h"
#include "rdbkit/target/client.h"

namespace rdbkit::sync {

/// Remembers, with a few false positives, the names that have ever had a TTL on the target. Thread-safe.
class TtlBloomFilter {
 public:
  void add(std::string_view key);
  /// For a job that has not seen them all.
  void add_all() { has_all_ = true; }
  [[nodiscard]] bool may_contain(std::string_view key) const;

 private:
  /// 4 MiB: about one false positive in 150 for a million names.
  std::vector<std::atomic<std::uint64_t>> words_ =
      std::vector<std::atomic<std::uint64_t>>(std::size_t{1} << 19);
  std::atomic<bool> has_all_ = false;
};

/// A target expires keys by its own clock, and not when its source says so. A command that arrives within the
/// grace of the moment when the source ran it finds every key that it found there. For a later one, the guard
/// asks the target which keys may have expired, so that those can be copied again. Names are the target's.
class ExpiryGuard {
 public:
  /// `names` must outlive the guard.
  explicit ExpiryGuard(TtlBloomFilter& names) : names_(names) {}

  /// `clock_lead_ms` is how far the target's clock is ahead of the source's.
  void set_grace(std::int64_t grace_ms, std::int64_t clock_lead_ms);
  [[nodiscard]] TtlBloomFilter& names() { return names_; }

  /// For a batch whose commands ran after `ran_after_ms`. Returns the time by which it must have been
  /// applied.
  std::int64_t begin_batch(std::int64_t ran_after_ms);
  [[nodiscard]] bool is_late() const { return is_late_; }

  /// For a late batch: first name all its keys, then query their TTLs.
  void enqueue_key(KeyName key);
  void query_ttls(target::Client& client);

  /// These follow the batch's commands.
  [[nodiscard]] bool may_have_expired(KeyName key) const;
  void record_overwrite(KeyName key);
  /// Takes the deferred expiry time.
  void record_expiry(KeyName key, std::int64_t at_ms);

 private:
  TtlBloomFilter& names_;
  std::int64_t grace_ms_ = 0;
  std::int64_t clock_lead_ms_ = 0;
  /// The time that a batch is given to reach the target.
  std::int64_t margin_ms_ = 0;
  std::int64_t valid_until_ms_ = 0;
  bool is_late_ = false;
  /// For each key of a late batch, whether it is sure to be as on the source.
  std::unordered_map<std::string, bool> is_intact_;
};

}  // namespace rdbkit::sync
