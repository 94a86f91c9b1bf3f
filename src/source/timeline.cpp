#include "rdbkit/source/timeline.h"

#include <algorithm>

#include "rdbkit/base/clock.h"

namespace rdbkit::source {

void Timeline::add(const Sample& sample) {
  const std::lock_guard lock(mutex_);
  // After a failover, the new master may not have come as far as the old one.
  while (!samples_.empty() && samples_.back().offset > sample.offset) samples_.pop_back();
  if (samples_.empty() || samples_.back().offset < sample.offset) return samples_.push_back(sample);
  samples_.back().asked_at_ms = std::max(samples_.back().asked_at_ms, sample.asked_at_ms);
}

void Timeline::recall(std::uint64_t offset, std::int64_t ran_after_ms) {
  const std::lock_guard lock(mutex_);
  if (samples_.empty() || samples_.front().offset > offset)
    samples_.push_front({offset, ran_after_ms, unix_time_ms()});
}

void Timeline::release(std::uint64_t offset) {
  const std::lock_guard lock(mutex_);
  while (samples_.size() > 1 && samples_[1].offset <= offset) samples_.pop_front();
}

Timeline::Sample Timeline::latest() const {
  const std::lock_guard lock(mutex_);
  return samples_.empty() ? Sample() : samples_.back();
}

std::int64_t Timeline::ran_after_ms(std::uint64_t offset) const {
  const std::lock_guard lock(mutex_);
  const auto later = std::ranges::upper_bound(samples_, offset, {}, &Sample::offset);
  return later == samples_.begin() ? 0 : std::prev(later)->asked_at_ms;
}

std::int64_t Timeline::ran_before_ms(std::uint64_t offset) const {
  const std::lock_guard lock(mutex_);
  const auto sample = std::ranges::lower_bound(samples_, offset, {}, &Sample::offset);
  return sample == samples_.end() ? unix_time_ms() : sample->answered_at_ms;
}

}  // namespace rdbkit::source
