#pragma once

#include <memory>

#include "rdbkit/metrics/reporter.h"
#include "session.h"

namespace rdbkit::cli {

enum class Measurements : std::uint8_t { memory, migration };

/// Sends the session's board where `metric_gateway` says; nullptr if that is nowhere.
[[nodiscard]] std::unique_ptr<metrics::Reporter> report_metrics(Session& session, Measurements measurements);

}  // namespace rdbkit::cli
