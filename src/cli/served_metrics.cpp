#include "served_metrics.h"

#include <array>

namespace rdbkit::cli {

OptionGroup metrics_options() {
  static constexpr auto kOptions = std::to_array<Option>({
      {"metrics-listen", 0, Option::Takes::value, "HOST:PORT", "serve Prometheus metrics at /metrics"},
  });
  return {"Metrics", kOptions};
}

std::optional<metrics::Exporter> serve_metrics(Session& session) {
  const auto text = session.arguments().value("metrics-listen");
  if (!text) return std::nullopt;
  const auto address = net::Endpoint::parse(*text, 0);
  if (!address || address->port == 0)
    fail_value("metrics-listen", *text, "HOST:PORT, such as 127.0.0.1:9121");
  const metrics::Board& board = session.enable_board();
  session.post_tally();
  return std::make_optional<metrics::Exporter>(board, *address, session.tool());
}

}  // namespace rdbkit::cli
