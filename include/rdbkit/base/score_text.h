#pragma once

#include <cstddef>

namespace rdbkit {

inline constexpr std::size_t kMaxScoreSize = 32;

/// Writes `score` as Java prints a double, which redis-rdb-cli's users expect: the shortest digits that
/// round-trip, as in `2.0`, `0.001`, `1.0E7`, `1.5E-4` and `-Infinity`. Returns the end.
/// `out` must have room for kMaxScoreSize bytes, and `score` must be a number.
char* put_score(char* out, double score);

}  // namespace rdbkit
