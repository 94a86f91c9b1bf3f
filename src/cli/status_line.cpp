#include "status_line.h"

#include "rdbkit/base/text.h"

namespace rdbkit::cli {

void StatusLine::update(const sync::Status& status) {
  if (metrics::Board* board = session_.board()) {
    board->set(metrics::Metric::commands, {}, status.commands);
    board->set(metrics::Metric::lag_bytes, {}, status.lag_bytes);
    board->set(metrics::Metric::lag_ms, {},
               static_cast<std::uint64_t>(std::max<std::int64_t>(status.lag_ms, 0)));
  }
  const Clock::time_point now = Clock::now();
  const double seconds = std::chrono::duration<double>(now - measured_).count();
  if (seconds >= 1) {
    rate_ = static_cast<std::uint64_t>(
        static_cast<double>(status.commands - std::min(commands_, status.commands)) / seconds);
    commands_ = status.commands;
    measured_ = now;
  }
  const std::string line =
      fmt::format("{}  {} commands  {}/s  lag {}, {:.1f} s", status.phase, status.commands, rate_,
                  byte_size(status.lag_bytes), static_cast<double>(status.lag_ms) / 1000);
  if (session_.shows_progress()) return progress_.show(line);
  if (seconds >= 1) session_.say_if_verbose(line);
}

}  // namespace rdbkit::cli
