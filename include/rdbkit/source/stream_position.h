#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

namespace rdbkit::source {

/// A position between two commands of a replication stream.
struct StreamPosition {
  std::string replid;
  std::uint64_t offset = 0;
  /// The selected database, which a source does not repeat when a replica reconnects.
  std::uint64_t db = 0;
  /// If the large command at `offset` is partly applied, where its last applied chunk ends; otherwise 0.
  std::uint64_t chunk_offset = 0;
  /// No later command has had an effect, so a new master that has the stream up to here lacks nothing.
  std::uint64_t last_write_offset = UINT64_MAX;

  [[nodiscard]] std::uint64_t get_applied_offset() const { return std::max(offset, chunk_offset); }
};

}  // namespace rdbkit::source
