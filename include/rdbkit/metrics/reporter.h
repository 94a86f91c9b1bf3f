#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "rdbkit/metrics/board.h"

namespace rdbkit::metrics {

/// Where points go, in InfluxDB's line protocol. Failures throw an Error.
class Gateway {
 public:
  virtual ~Gateway() = default;
  /// Removes what an earlier job of this instance has left in these measurements.
  virtual void forget(const std::string& /*instance*/, std::span<const Metric> /*metrics*/) {}
  virtual void write(const std::string& lines) = 0;
};

struct InfluxSettings {
  std::string uri;
  std::string user;
  std::string password;
  std::string database;
  std::string retention_policy;
};

/// Returns nullptr if the URI is not `http[s]://host[:port][/path]`.
[[nodiscard]] std::unique_ptr<Gateway> open_influx(const InfluxSettings& settings);
/// Appends to a file.
[[nodiscard]] std::unique_ptr<Gateway> open_log(std::string path);

/// The lines for `now`, where a counter gives what has been added since `before`.
[[nodiscard]] std::string influx_lines(const Readings& now, const Readings& before,
                                       const std::string& instance, std::int64_t at_ms);

/// Sends a board's points every five seconds, and once more when it is destroyed, for which it waits a
/// moment. What a gateway has not taken goes with the next points.
class Reporter {
 public:
  /// `board` must outlive it. `warn` is called at most once, from any thread.
  Reporter(const Board& board, std::unique_ptr<Gateway> gateway, std::string instance,
           std::vector<Metric> metrics, std::function<void(const std::string&)> warn);
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  ~Reporter();

 private:
  struct Sender;

  /// Shared with the thread, which is left behind if its server hangs.
  std::shared_ptr<Sender> sender_;
  std::thread thread_;
};

}  // namespace rdbkit::metrics
