#pragma once

#include <memory>
#include <string>

#include "rdbkit/io/byte_sink.h"

namespace rdbkit::io {

/// A sink that replaces the regular file at `path` on `commit`, and leaves no trace otherwise.
[[nodiscard]] std::unique_ptr<ByteSink> open_atomic_file(const std::string& path, Durability durability);

}  // namespace rdbkit::io
