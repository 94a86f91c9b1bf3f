#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "rdbkit/base/stop.h"
#include "rdbkit/io/byte_range.h"

namespace rdbkit::io {

/// Bytes that arrive in order: a file, a pipe, or either after decompression.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// Reads at least one byte and at most `size`; 0 at the end.
  [[nodiscard]] virtual std::size_t read(char* to, std::size_t size) = 0;
  /// Whether nothing has arrived for a moment, so that `read` may block.
  [[nodiscard]] virtual bool is_idle() = 0;
  /// How many bytes were taken from the file or pipe, before any decompression.
  [[nodiscard]] virtual std::uint64_t bytes_consumed() const = 0;

  struct Seekable {
    std::shared_ptr<const RandomAccess> file;
    std::uint64_t size = 0;
  };
  /// All of the source, if it can be read again: that is, if it is a plain file.
  [[nodiscard]] virtual std::optional<Seekable> seekable() const { return std::nullopt; }
};

/// Opens a file, or stdin for `-`. Content in gzip or zstd is recognised and decompressed.
/// `stop` must outlive the source.
[[nodiscard]] std::unique_ptr<ByteSource> open_source(const std::string& path, const Stop& stop);

[[nodiscard]] std::unique_ptr<ByteSource> open_source(const ByteSource::Seekable& file, const Stop& stop);

/// Opens a regular file, or stdin for `-` if that is one, at its present size. Returns nullopt for a pipe.
[[nodiscard]] std::optional<ByteSource::Seekable> open_seekable(const std::string& path);

}  // namespace rdbkit::io
