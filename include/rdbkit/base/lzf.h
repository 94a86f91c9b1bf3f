#pragma once

#include <cstddef>
#include <cstdint>

#include "rdbkit/base/buffer.h"

/// LZF, which servers apply to strings above 20 bytes. The data is a series of tokens:
///
///   000LLLLL <L+1 bytes>            a literal run
///   LLLDDDDD DDDDDDDD               copy L+2 bytes from D+1 bytes back (L is 1 to 6)
///   111DDDDD LLLLLLLL DDDDDDDD      copy L+9 bytes from D+1 bytes back
namespace rdbkit::lzf {

/// Three bytes expand to 264 at most.
inline constexpr std::uint64_t kMaxRatio = 88;

/// Replaces the content of `out` by the expansion of `packed`.
/// Throws a corrupt Error unless that is exactly `size` bytes.
PaddedView expand(PaddedView packed, std::size_t size, Buffer& out);

/// Expands a string of any size in fixed memory.
class Expander {
 public:
  /// `size` is the expected size in all. `handler` must outlive the expander.
  Expander(std::uint64_t size, const ChunkHandler& handler) : missing_(size), handler_(handler) {}

  /// Takes the next packed bytes, which may be cut anywhere.
  void feed(std::string_view packed);
  /// Hands on the rest. Throws a corrupt Error unless the expected size has come out.
  void finish();

 private:
  void expand_up_to(std::size_t unread_bytes);

  std::uint64_t missing_;
  const ChunkHandler& handler_;
  Buffer packed_;
  Buffer window_;
};

}  // namespace rdbkit::lzf
