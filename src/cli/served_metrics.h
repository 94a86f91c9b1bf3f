#pragma once

#include <optional>

#include "rdbkit/metrics/exporter.h"
#include "session.h"

namespace rdbkit::cli {

[[nodiscard]] OptionGroup metrics_options();

/// Serves the session's board, if `--metrics-listen` asks for that.
[[nodiscard]] std::optional<metrics::Exporter> serve_metrics(Session& session);

}  // namespace rdbkit::cli
