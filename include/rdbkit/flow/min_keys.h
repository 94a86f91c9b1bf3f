#pragma once

#include <optional>

#include "rdbkit/flow/tally.h"

namespace rdbkit::flow {

/// Throws a too_few_keys Error, which names the cause, if `written_count` is below `min_keys`. Without
/// `min_keys`, the minimum is 1 for a source that has keys, and 0 for an empty one.
void check_min_keys(std::uint64_t written_count, std::optional<std::uint64_t> min_keys, const Tally& tally);

}  // namespace rdbkit::flow
