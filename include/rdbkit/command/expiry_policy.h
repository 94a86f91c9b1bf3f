#pragma once

#include <algorithm>
#include <cstdint>

namespace rdbkit::command {

/// A target expires keys by its own clock, so it could delete a key before the command that extends its TTL
/// arrives. While commands are applied, every expiry time is therefore deferred by the same delay, which
/// keeps their order for GT and LT and bounds the error if the job is killed. The job restores them at its
/// end.
struct ExpiryPolicy {
  /// Later expiry times are left unchanged, since they may be near the highest that a server accepts.
  static constexpr std::int64_t kMaxDeferredMs = 32'503'680'000'000;

  std::int64_t delay_ms = 0;
  /// An earlier expiry time counts as this one. A replay of old commands sets it to its own start.
  std::int64_t earliest_ms = 1;

  /// For a replay that starts at `now_ms`: five minutes, and one second for each megabyte of input.
  [[nodiscard]] static ExpiryPolicy for_replay(std::int64_t now_ms, std::uint64_t input_bytes) {
    // A key that had expired before the start must be expired after it by any clock.
    constexpr std::int64_t kClockMarginMs = 60'000;
    return {300'000 + kClockMarginMs + static_cast<std::int64_t>(input_bytes / 1000),
            now_ms - kClockMarginMs};
  }

  [[nodiscard]] std::int64_t defer(std::int64_t expire_at_ms) const {
    return expire_at_ms < kMaxDeferredMs ? std::max(expire_at_ms, earliest_ms) + delay_ms : expire_at_ms;
  }
  [[nodiscard]] std::int64_t restore(std::int64_t deferred_ms) const {
    return deferred_ms < kMaxDeferredMs ? std::max<std::int64_t>(deferred_ms - delay_ms, 1) : deferred_ms;
  }
};

}  // namespace rdbkit::command
