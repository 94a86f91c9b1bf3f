#pragma once

#include "rdbkit/plugin/sink.h"

namespace rdbkit::plugin {

/// Writes one line of JSON for each event, and confirms nothing.
[[nodiscard]] std::unique_ptr<Sink> open_json_lines(bool as_payloads,
                                                    std::function<void(std::string_view)> write);
/// Feeds those lines to a program, which confirms a position by echoing it.
[[nodiscard]] std::unique_ptr<Sink> open_program(SinkSettings settings, const Stop& stop);
[[nodiscard]] std::unique_ptr<Sink> open_library(const std::string& path, SinkSettings settings);

}  // namespace rdbkit::plugin
