#pragma once

#include <memory>
#include <string>

#include "rdbkit/io/byte_sink.h"
#include "rdbkit/io/byte_source.h"

/// Between UTF-8 and any charset that iconv knows. An unknown one is a usage Error.
namespace rdbkit::rows {

[[nodiscard]] std::unique_ptr<io::ByteSource> decoded(std::unique_ptr<io::ByteSource> source,
                                                      const std::string& charset);
[[nodiscard]] std::unique_ptr<io::ByteSink> encoded(std::unique_ptr<io::ByteSink> sink,
                                                    const std::string& charset);

}  // namespace rdbkit::rows
