#pragma once

#include <optional>
#include <string_view>

#include "rdbkit/base/buffer.h"
#include "rdbkit/rdb/stream.h"

namespace rdbkit::convert {

/// What an XCLAIM makes of one pending entry.
struct PendingClaim {
  std::string_view group;
  /// It must exist.
  std::string_view consumer;
  rdb::PendingEntry entry;
};

/// A stream's DUMP payload with the claim applied, or nullopt if the entry is not pending. From Redis 7.0 on,
/// no command can do that for an entry that was deleted.
[[nodiscard]] std::optional<Buffer> apply_claim(PaddedView payload, const PendingClaim& claim);

}  // namespace rdbkit::convert
