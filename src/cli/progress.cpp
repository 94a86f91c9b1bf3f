#include "progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>

#include "rdbkit/base/text.h"

namespace rdbkit::cli {
namespace {

constexpr std::size_t kBarWidth = 16;

std::atomic<bool> is_drawn = false;

// Pads with blanks, which every terminal understands, and stays short of the edge, where it would wrap.
void draw(std::string line) {
  is_drawn = !line.empty();
  winsize terminal{};
  ::ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal);
  line.resize((terminal.ws_col > 1 ? terminal.ws_col : 80U) - 1, ' ');
  std::fputs(fmt::format("\r{}\r", line).c_str(), stderr);
}

}  // namespace

Progress::~Progress() { erase_line(); }

void Progress::erase_line() {
  if (is_drawn) draw("");
}

void Progress::show(const std::string& line) {
  if (is_due()) draw(line);
}

void Progress::begin(std::string activity, std::optional<std::uint64_t> total_bytes, std::string_view unit) {
  unit_ = unit;
  activity_ = std::move(activity);
  total_bytes_ = total_bytes;
  started_ = Clock::now();
}

bool Progress::is_due() {
  const Clock::time_point now = Clock::now();
  if (now - drawn_ < kInterval) return false;
  drawn_ = now;
  return true;
}

void Progress::show_waiting(const std::string& what) {
  if (!activity_.empty()) begin("", std::nullopt);
  if (is_due())
    draw(fmt::format("{} ({} s)", printable(what), (drawn_ - started_) / std::chrono::seconds(1)));
}

void Progress::update(const flow::Tally& tally) {
  if (!is_due()) return;
  // What has been read may still be on its way to a server.
  const std::uint64_t keys = tally.keys.total() > 0 ? tally.keys.total() : tally.keys_read;
  const double share =
      keys < tally.keys_read ? static_cast<double>(keys) / static_cast<double>(tally.keys_read) : 1;
  const double done = share * static_cast<double>(tally.input_bytes);
  const double rate = done / std::chrono::duration<double>(drawn_ - started_).count();
  const std::string figures = fmt::format("{}  {}/s  {} {}", byte_size(static_cast<std::uint64_t>(done)),
                                          byte_size(static_cast<std::uint64_t>(rate)), keys, unit_);
  if (!total_bytes_ || tally.input_bytes == 0) return draw(fmt::format("{} {}", activity_, figures));

  const double total = std::max(done, static_cast<double>(*total_bytes_));
  const auto left = std::llround((total - done) / rate);
  draw(fmt::format("{} [{:{}}] {:3.0f}%  {}:{:02} left  {}", activity_,
                   std::string(static_cast<std::size_t>(done / total * kBarWidth), '#'), kBarWidth,
                   100 * done / total, left / 60, left % 60, figures));
}

}  // namespace rdbkit::cli
