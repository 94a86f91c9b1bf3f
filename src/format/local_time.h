#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace rdbkit::format {

/// Writes times as `2020-09-13 12:26:40.123` in the local time zone. Each copy serves one thread.
class LocalTime {
 public:
  static constexpr std::size_t kMaxSize = 32;

  /// Returns the end. `out` must have room for kMaxSize bytes.
  char* put(char* out, std::int64_t unix_ms);

 private:
  // Asking the C library costs more than all the rest of a row, so each day's answer is kept.
  struct Day {
    std::int64_t number = INT64_MIN;
    std::optional<std::int64_t> utc_offset_seconds;  // unset if it changes during the day
  };

  std::array<Day, 1024> days_{};
};

}  // namespace rdbkit::format
