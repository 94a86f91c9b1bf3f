#include "rdbkit/metrics/board.h"

#include <array>
#include <utility>

namespace rdbkit::metrics {

const MetricInfo& info_of(Metric metric) {
  using enum MetricInfo::Kind;
  static constexpr auto kMetrics = std::to_array<MetricInfo>({
      {sparse_gauge, "memory_total_memory"},
      {sparse_gauge, "memory_dbnum"},
      {sparse_gauge, "memory_dbexp"},
      {counter, "memory_type_count"},
      {counter, "memory_type_memory"},
      {sparse_gauge, "memory_big_key"},
      {timed_counter, "endpoint_send", "rdbkit_target_sent_total", "target",
       "Keys and commands sent, repeats included."},
      {timed_counter, "endpoint_success", "rdbkit_target_confirmed_total", "target",
       "Keys and commands that the target has confirmed."},
      {counter, "endpoint_reconnect", "rdbkit_target_reconnects_total", "target",
       "Links to the target that were lost."},
      {counter, "endpoint_failure", "rdbkit_target_failures_total", "reason",
       "Keys and commands that were left out or had to go again."},
      {gauge, "sync_lag_bytes", "rdbkit_lag_bytes", "",
       "Bytes of the source's stream that are not confirmed yet."},
      {gauge, "sync_lag_ms", "rdbkit_lag_seconds", "",
       "How long ago the target was last known to be as the source was."},
      {counter, "", "rdbkit_keys_total", "fate", "Keys of the snapshot, by what became of them."},
      {counter, "", "rdbkit_commands_total", "", "Commands of the stream that were passed on or filtered."},
      {counter, "", "rdbkit_input_bytes_total", "", "Bytes of the snapshot that have been read."},
  });
  static_assert(kMetrics.size() == static_cast<std::size_t>(Metric::input_bytes) + 1);
  return kMetrics.at(std::to_underlying(metric));
}

void Board::add(Metric metric, Properties properties, std::uint64_t count, std::chrono::nanoseconds time) {
  const std::lock_guard lock(mutex_);
  Reading& reading = readings_[{metric, std::move(properties)}];
  reading.value += count;
  reading.time += time;
}

void Board::set(Metric metric, Properties properties, std::uint64_t value) {
  const std::lock_guard lock(mutex_);
  readings_[{metric, std::move(properties)}].value = value;
}

Readings Board::read() const {
  const std::lock_guard lock(mutex_);
  return readings_;
}

}  // namespace rdbkit::metrics
