#include "local_time.h"

#include <chrono>
#include <ctime>

#include "rdbkit/base/bytes.h"
#include "rdbkit/base/text.h"

namespace rdbkit::format {
namespace {

namespace chrono = std::chrono;

constexpr std::int64_t kDaySeconds = 86400;
// The Gregorian calendar repeats after 400 years.
constexpr std::int64_t kEraDays = 146097;

std::int64_t floor_divide(std::int64_t value, std::int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

std::int64_t utc_offset_seconds(std::time_t time) {
  std::tm parts{};
  ::localtime_r(&time, &parts);
  return parts.tm_gmtoff;
}

char* put_two_digits(char* out, char before, std::int64_t number) {
  *out++ = before;
  *out++ = static_cast<char>('0' + static_cast<unsigned>(number) / 10);
  *out++ = static_cast<char>('0' + static_cast<unsigned>(number) % 10);
  return out;
}

}  // namespace

char* LocalTime::put(char* out, std::int64_t unix_ms) {
  const std::int64_t utc = floor_divide(unix_ms, 1000);
  const std::int64_t utc_day = floor_divide(utc, kDaySeconds);
  Day& day = days_[static_cast<std::uint64_t>(utc_day) % days_.size()];
  if (day.number != utc_day) {
    const std::int64_t at_start = utc_offset_seconds(utc_day * kDaySeconds);
    const bool steady = at_start == utc_offset_seconds((utc_day + 1) * kDaySeconds);
    day = {utc_day, steady ? std::optional(at_start) : std::nullopt};
  }
  const std::int64_t local =
      utc + (day.utc_offset_seconds ? *day.utc_offset_seconds : utc_offset_seconds(utc));
  const std::int64_t local_day = floor_divide(local, kDaySeconds);
  const std::int64_t era = floor_divide(local_day, kEraDays);
  const chrono::year_month_day date{chrono::sys_days(chrono::days(local_day - era * kEraDays))};
  const std::int64_t second = local - local_day * kDaySeconds;
  const std::int64_t ms = (unix_ms % 1000 + 1000) % 1000;

  out = put_decimal(out, static_cast<int>(date.year()) + era * 400);
  out = put_two_digits(out, '-', static_cast<unsigned>(date.month()));
  out = put_two_digits(out, '-', static_cast<unsigned>(date.day()));
  out = put_two_digits(out, ' ', second / 3600);
  out = put_two_digits(out, ':', second / 60 % 60);
  out = put_two_digits(out, ':', second % 60);
  *out++ = '.';
  return put_two_digits(out, static_cast<char>('0' + ms / 100), ms % 100);
}

}  // namespace rdbkit::format
