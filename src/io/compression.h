#pragma once

#include <cstdint>

#include "rdbkit/io/codec.h"

namespace rdbkit::io {

/// These take the first four bytes of the input, little-endian.
[[nodiscard]] bool is_gzip(std::uint32_t start);
[[nodiscard]] bool is_zstd(std::uint32_t start);

[[nodiscard]] std::unique_ptr<Codec> make_gzip_decoder();
[[nodiscard]] std::unique_ptr<Codec> make_gzip_encoder();
[[nodiscard]] std::unique_ptr<Codec> make_zstd_decoder();
[[nodiscard]] std::unique_ptr<Codec> make_zstd_encoder();

}  // namespace rdbkit::io
