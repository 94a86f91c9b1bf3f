#pragma once

#include <memory>

#include "rdbkit/io/byte_sink.h"

namespace rdbkit::cli {

/// Stdout for a job whose result is on its target, not in its output: once nobody reads it, the text is
/// discarded.
[[nodiscard]] std::unique_ptr<io::ByteSink> open_log();

/// Otherwise a file or a socket would get the number of a closed stdin, stdout or stderr, and with it our
/// output. Reading or writing such a descriptor still fails. Returns true.
bool reserve_standard_descriptors();

}  // namespace rdbkit::cli
