#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// A job's figures, and the ways in which they leave it. Nothing here ever makes a job wait for a server.
namespace rdbkit::metrics {

enum class Metric : std::uint8_t {
  total_memory,
  db_keys,
  db_expiring_keys,
  type_keys,
  type_memory,
  big_key,
  sent,
  confirmed,
  reconnects,
  failures,
  lag_bytes,
  lag_ms,
  keys,
  commands,
  input_bytes,
};

struct MetricInfo {
  enum class Kind : std::uint8_t {
    counter,
    timed_counter,
    gauge,
    sparse_gauge,  ///< InfluxDB does not get a 0
  };

  Kind kind;
  /// Each name is empty if that system does not get the metric.
  std::string_view influx_name;
  std::string_view prometheus_name{};
  /// The name of its one property, if it has any.
  std::string_view label{};
  std::string_view help{};

  [[nodiscard]] bool is_counter() const { return kind == Kind::counter || kind == Kind::timed_counter; }
};

[[nodiscard]] const MetricInfo& info_of(Metric metric);

/// What tells one series of a metric from the others.
using Properties = std::vector<std::string>;

struct Reading {
  std::uint64_t value = 0;
  std::chrono::nanoseconds time{};
};
using Readings = std::map<std::pair<Metric, Properties>, Reading>;

/// The present value of each series. Thread-safe; it is meant to be told of batches, not of keys.
class Board {
 public:
  void add(Metric metric, Properties properties, std::uint64_t count, std::chrono::nanoseconds time = {});
  void set(Metric metric, Properties properties, std::uint64_t value);
  [[nodiscard]] Readings read() const;

 private:
  mutable std::mutex mutex_;
  Readings readings_;
};

}  // namespace rdbkit::metrics
