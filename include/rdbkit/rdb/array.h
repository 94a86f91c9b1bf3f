#pragma once

#include <array>
#include <cstdint>

#include "rdbkit/base/bytes.h"

/// An array (Redis 8.8) is `count, cursor flag, [cursor]`, then `index, tag, element` for each slot in use.
/// Every element is a string to a client, however it is stored.
namespace rdbkit::rdb {

enum class ArrayTag : std::uint8_t { string, integer, floating, short_string };

/// Room for any double without an exponent, padded.
using FloatText = std::array<char, 330 + kPadding>;

/// The text that a server stored as `value`: no exponent, and `.0` after a whole number.
[[nodiscard]] PaddedView array_float_text(double value, FloatText& text);

}  // namespace rdbkit::rdb
