#pragma once

#include "rdbkit/io/sorter.h"
#include "rdbkit/resp/command.h"
#include "rdbkit/target/client.h"

namespace rdbkit::target {

/// The keys that a target should have after the commands that it has run. One that refuses INFO cannot tell
/// of its evictions and restarts, so it is asked for them instead. A key that was evicted and then written
/// again is detected by its size.
class LastingKeys {
 public:
  /// `spool` must outlive it. `now_ms` is the time on the target's clock.
  LastingKeys(io::Spool& spool, std::int64_t now_ms);

  /// For commands that have succeeded, in the order in which they ran.
  void note(PaddedView commands, std::uint32_t db);
  /// Returns how many keys are missing or have too few elements. Call it once. An error reply is thrown.
  [[nodiscard]] std::uint64_t count_missing(Client& client);

 private:
  void record_command(const resp::Command& command, std::uint32_t db);

  io::Sorter effects_;
  /// The members of sets, sorted sets and hashes, by the hash of their key and name.
  io::Sorter members_;
  std::int64_t command_index_ = 0;
  /// No relative deadline counts from before this.
  std::int64_t began_ms_;
};

}  // namespace rdbkit::target
