#pragma once

#include <cstdint>
#include <string_view>

namespace rdbkit {

/// Extends the checksum of dumps and payloads (CRC-64/Jones, reflected) by `bytes`. Start from 0.
[[nodiscard]] std::uint64_t crc64(std::uint64_t crc, std::string_view bytes);

}  // namespace rdbkit
