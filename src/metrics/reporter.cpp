#include "rdbkit/metrics/reporter.h"

#include <condition_variable>
#include <utility>

#include "rdbkit/base/clock.h"

namespace rdbkit::metrics {

using namespace std::chrono_literals;

struct Reporter::Sender {
  static constexpr auto kPeriod = 5s;
  static constexpr auto kLastWait = 2s;

  void run() {
    std::unique_lock lock(mutex);
    for (bool is_first = true, is_last = false; !is_last; is_first = false) {
      if (!is_first) is_last = changed.wait_for(lock, kPeriod, [&] { return is_ending; });
      if (board == nullptr) break;
      const Readings now = is_first ? Readings() : board->read();
      lock.unlock();
      const std::string trouble = send(now);
      lock.lock();
      if (!trouble.empty()) tell(trouble);
    }
    has_ended = true;
    changed.notify_all();
  }

  // Returns what went wrong.
  std::string send(const Readings& now) {
    try {
      if (!metrics.empty()) gateway->forget(instance, std::exchange(metrics, {}));
      const std::string lines = influx_lines(now, sent, instance, unix_time_ms());
      if (!lines.empty()) gateway->write(lines);
      sent = now;
      return "";
    } catch (const std::exception& error) {
      // InfluxDB has then stored the other lines, which must not be counted again.
      if (std::string_view(error.what()).contains("partial write")) sent = now;
      return error.what();
    }
  }

  void tell(const std::string& trouble) {
    if (warn) std::exchange(warn, nullptr)("metrics may be missing: " + trouble);
  }

  const Board* board;
  std::unique_ptr<Gateway> gateway;
  std::string instance;
  std::vector<Metric> metrics;
  std::function<void(const std::string&)> warn;
  Readings sent{};
  std::mutex mutex{};
  std::condition_variable changed{};
  bool is_ending = false;
  bool has_ended = false;
};

Reporter::Reporter(const Board& board, std::unique_ptr<Gateway> gateway, std::string instance,
                   std::vector<Metric> metrics, std::function<void(const std::string&)> warn)
    : sender_(
          new Sender{&board, std::move(gateway), std::move(instance), std::move(metrics), std::move(warn)}),
      thread_([sender = sender_] { sender->run(); }) {}

Reporter::~Reporter() {
  std::unique_lock lock(sender_->mutex);
  sender_->is_ending = true;
  sender_->changed.notify_all();
  if (sender_->changed.wait_for(lock, Sender::kLastWait, [&] { return sender_->has_ended; })) {
    lock.unlock();
    thread_.join();
    return;
  }
  sender_->tell("their server does not answer in time");
  sender_->board = nullptr;
  thread_.detach();
}

}  // namespace rdbkit::metrics
