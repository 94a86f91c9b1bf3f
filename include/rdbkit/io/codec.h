#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "rdbkit/io/byte_sink.h"
#include "rdbkit/io/byte_source.h"

namespace rdbkit::io {

/// One direction of a compression format or a charset.
class Codec {
 public:
  virtual ~Codec() = default;
  /// Moves bytes from the front of `in` to the front of `out`, and shrinks both by what it used.
  /// `last` tells an encoder that `in` is all there is. Returns whether a frame has just ended.
  virtual bool step(std::string_view& in, std::span<char>& out, bool last) = 0;

  /// Tells a decoder that its input has ended after a frame, so that it gives what it has held back.
  virtual void flush(std::span<char>& /*out*/) {}
};

[[nodiscard]] std::unique_ptr<ByteSource> decode(std::unique_ptr<ByteSource> source,
                                                 std::unique_ptr<Codec> decoder);
[[nodiscard]] std::unique_ptr<ByteSink> encode(std::unique_ptr<ByteSink> sink,
                                               std::unique_ptr<Codec> encoder);

/// If its content is gzip or zstd.
[[nodiscard]] std::unique_ptr<ByteSource> decompressed(std::unique_ptr<ByteSource> source);
/// Throws a usage Error if `name` has the extension of a compression, archive or encryption format that we
/// cannot write.
void check_output_extension(std::string_view name);
/// If `name` ends in `.gz`, `.gzip`, `.zst` or `.zstd`.
[[nodiscard]] std::unique_ptr<ByteSink> compressed(std::unique_ptr<ByteSink> sink, std::string_view name);

}  // namespace rdbkit::io
