#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "rdbkit/flow/tally.h"

namespace rdbkit::cli {

/// One line on stderr with a bar, the rate and the time left. A quick job shows nothing, and the line is
/// erased at the end.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void begin(std::string activity, std::optional<std::uint64_t> total_bytes, std::string_view unit = "keys");
  void update(const flow::Tally& tally);
  /// For a wait that has no figures.
  void show_waiting(const std::string& what);
  /// Shows any line.
  void show(const std::string& line);
  /// Makes room for other output. Thread-safe.
  static void erase_line();

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr auto kInterval = std::chrono::milliseconds(100);

  [[nodiscard]] bool is_due();

  std::string activity_;
  std::string_view unit_;
  std::optional<std::uint64_t> total_bytes_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point drawn_ = started_;
};

}  // namespace rdbkit::cli
