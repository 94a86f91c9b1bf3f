#pragma once

#include <cstddef>

#include "rdbkit/convert/target.h"
#include "rdbkit/rdb/string_reader.h"

namespace rdbkit::convert {

/// Where a value is built before it is renamed to `key`: in the same slot.
[[nodiscard]] std::string staging_name(std::string_view key);
/// The inverse of `staging_name`. Any other name is returned unchanged.
[[nodiscard]] std::string_view strip_staging_prefix(std::string_view name);

/// Writes the ordinary commands (SET, RPUSH, XADD and so on) that build a value in a key that does not
/// exist yet. The key's own expiry is the caller's concern.
class Rebuilder {
 public:
  /// What one call works on.
  struct Task {
    const rdb::Record& record;
    const rdb::Piece& piece;
    PaddedView key;
    const Target& target;
    rdb::LossCounts& losses;
  };

  /// A command holds up to `batch_size` elements or pairs; fewer if they are large, or a piece ends.
  Rebuilder(Outlet& out, rdb::Scratch& scratch, std::size_t batch_size)
      : out_(out), scratch_(scratch), batch_size_(batch_size) {}

  /// False for what only RESTORE can make: a module's value, or a vector set with a projection.
  [[nodiscard]] static bool can_rebuild(const rdb::Record& record);

  /// Writes the commands for one piece, which must reach the server in order with the others.
  /// Returns false if a whole value turns out to have no elements.
  bool write(const Task& task);

 private:
  friend class CollectionCommands;

  Outlet& out_;
  rdb::Scratch& scratch_;
  std::size_t batch_size_;
  Buffer arguments_;
  Buffer field_expiries_;
};

}  // namespace rdbkit::convert
