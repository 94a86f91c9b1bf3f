#pragma once

#include <memory>
#include <string>
#include <thread>

#include "rdbkit/metrics/board.h"
#include "rdbkit/net/uri.h"

namespace httplib {
class Server;
}

namespace rdbkit::metrics {

/// In Prometheus's text format.
[[nodiscard]] std::string prometheus_text(const Readings& readings, std::string_view tool);

/// Serves a board at `/metrics` for as long as it lives.
class Exporter {
 public:
  /// `board` must outlive it. Throws an I/O Error if it cannot listen.
  Exporter(const Board& board, const net::Endpoint& address, const std::string& tool);
  Exporter(const Exporter&) = delete;
  Exporter& operator=(const Exporter&) = delete;
  ~Exporter();

 private:
  std::unique_ptr<httplib::Server> server_;
  std::jthread thread_;
};

}  // namespace rdbkit::metrics
