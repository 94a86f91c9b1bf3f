#pragma once

#include <memory>
#include <string>
#include <vector>

#include "rdbkit/base/rate_limit.h"
#include "rdbkit/cluster/survey.h"
#include "rdbkit/source/input.h"

namespace rdbkit::source {

/// The snapshots of the servers behind one URI, which all start at once and arrive side by side.
class LiveSource {
 public:
  /// Returns once each has begun to arrive.
  LiveSource(const net::Uri& uri, const Environment& environment);
  LiveSource(const LiveSource&) = delete;
  LiveSource& operator=(const LiveSource&) = delete;
  ~LiveSource() = default;

  [[nodiscard]] const std::vector<Input>& inputs() const { return inputs_; }
  /// Call once all inputs have been read to their ends. Throws a link Error if a master has been replaced, or
  /// a cluster's slots have moved under a scan; otherwise returns what the user should hear.
  [[nodiscard]] std::vector<std::string> finish();

 private:
  void start(const net::Endpoint& endpoint, std::shared_ptr<const SlotSet> slots, std::size_t sharers);
  [[nodiscard]] std::string locate_sentinel_master() const;

  net::Uri uri_;
  net::LinkSettings link_;
  Environment environment_;
  RateLimit byte_rate_;
  RateLimit key_rate_;
  std::optional<cluster::Survey> survey_;
  /// The master that the sentinels named at the start; empty without sentinels.
  std::string sentinel_master_;
  /// One for each input. Its thread sets `clock` before the first byte, and `warnings` before the last.
  struct ServerState {
    std::optional<ClockSample> clock;
    std::vector<std::string> warnings;
  };
  std::vector<std::unique_ptr<ServerState>> states_;
  std::vector<Input> inputs_;
};

}  // namespace rdbkit::source
