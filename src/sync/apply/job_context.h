#pragma once

#include <functional>

#include "../state/job_state.h"
#include "expiry_guard.h"
#include "rdbkit/command/expiry_policy.h"
#include "rdbkit/source/input.h"

namespace rdbkit::sync {

/// What all shards of a job share. The references must outlive the shards, and are thread-safe.
struct JobContext {
  const Settings& settings;
  JobState& state;
  TtlBloomFilter& ttl_names;
  source::Environment environment;
  command::ExpiryPolicy expiry;
  std::size_t shard_count = 1;
  /// If set, replaces the scope of the settings' rules.
  const filter::KeyScope* scope = nullptr;
  /// Returns once the target has confirmed all that the shards other than the given one have planned so far.
  std::function<void(std::size_t shard)> wait_for_other_shards = [](std::size_t /*shard*/) {};

  [[nodiscard]] filter::KeyScope make_scope() const { return scope != nullptr ? *scope : state.make_scope(); }
  /// One shard's share of the job-wide limit `amount`; 0 stays 0.
  [[nodiscard]] std::uint64_t get_shard_limit(std::uint64_t amount) const {
    return amount == 0 ? 0 : std::max<std::uint64_t>(amount / shard_count, 1);
  }
};

}  // namespace rdbkit::sync
