#pragma once

#include "rdbkit/format/format.h"

namespace rdbkit::plugin {

/// A plug-in as a format of rct: it gets all keys and libraries as one snapshot.
[[nodiscard]] std::unique_ptr<flow::Output> open_format(const std::string& path,
                                                        const format::Context& context);

}  // namespace rdbkit::plugin
