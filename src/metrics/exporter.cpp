#include "rdbkit/metrics/exporter.h"

#include <httplib.h>

#include <utility>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::metrics {
namespace {

std::string label_value(std::string_view text) { return backslashed(printable(text), "\\\""); }

}  // namespace

std::string prometheus_text(const Readings& readings, std::string_view tool) {
  std::string text;
  const MetricInfo* described = nullptr;
  for (const auto& [series, reading] : readings) {
    const MetricInfo& info = info_of(series.first);
    if (info.prometheus_name.empty()) continue;
    if (std::exchange(described, &info) != &info)
      text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", info.prometheus_name, info.help,
                          info.is_counter() ? "counter" : "gauge");
    text += fmt::format("{}{{tool=\"{}\"", info.prometheus_name, tool);
    if (!series.second.empty())
      text += fmt::format(",{}=\"{}\"", info.label, label_value(series.second.front()));
    text += series.first == Metric::lag_ms ? fmt::format("}} {}\n", static_cast<double>(reading.value) / 1000)
                                           : fmt::format("}} {}\n", reading.value);
  }
  return text;
}

Exporter::Exporter(const Board& board, const net::Endpoint& address, const std::string& tool)
    : server_(std::make_unique<httplib::Server>()) {
  constexpr std::size_t kThreads = 2;
  server_->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  // The job's end waits for open connections, so they are kept short.
  server_->set_keep_alive_max_count(1).set_keep_alive_timeout(1).set_read_timeout(1).set_write_timeout(1);
  server_->set_payload_max_length(0);
  // The default would let two jobs share one port.
  server_->set_socket_options([](int socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server_->Get("/metrics", [&board, tool](const httplib::Request& /*request*/, httplib::Response& response) {
    response.set_content(prometheus_text(board.read(), tool), "text/plain; version=0.0.4; charset=utf-8");
  });
  errno = EADDRNOTAVAIL;
  if (!server_->bind_to_port(address.host, address.port)) fail_system("serve metrics on", address.name());
  thread_ = std::jthread([this] { server_->listen_after_bind(); });
  // It cannot be stopped before it runs.
  while (!server_->is_running()) std::this_thread::yield();
}

Exporter::~Exporter() { server_->stop(); }

}  // namespace rdbkit::metrics
