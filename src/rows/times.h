#pragma once

#include <cctz/time_zone.h>

#include <optional>
#include <string>

namespace rdbkit::rows {

/// Reads and writes times by a pattern. The factories throw a usage Error.
class TimeFormat {
 public:
  using Time = std::chrono::sys_time<std::chrono::nanoseconds>;

  /// Such as `yyyy-MM-dd'T'HH:mm:ss.SSSZ`, in the local time zone.
  [[nodiscard]] static TimeFormat of_java(const std::string& pattern);
  /// Such as `%Y-%m-%d %H:%M:%S.%6N`. `zone` is a name such as `Asia/Tokyo`, or an offset.
  [[nodiscard]] static TimeFormat of_ruby(const std::string& pattern, const std::string& zone);

  /// Throws a corrupt Error.
  [[nodiscard]] Time parse(std::string_view text) const;
  [[nodiscard]] std::string format(Time time) const;

 private:
  std::string pattern_;
  std::string for_reading_;
  std::string for_writing_;
  cctz::time_zone zone_;
};

}  // namespace rdbkit::rows
