#pragma once

#include <set>

#include "rdbkit/flow/tally.h"
#include "rdbkit/target/pipeline.h"

namespace rdbkit::rows {

/// Counts the keys that an import replaces or deletes, by looking them up before its commands are sent.
/// It sends nothing for a database that was empty at the start.
class OverwriteCounter {
 public:
  /// Both must outlive the counter.
  OverwriteCounter(target::Destination& destination, flow::Tally& tally);

  /// Call it before `list` is sent.
  void count_keys(const target::CommandList& list);

 private:
  /// Maps each key that is overwritten to true if it is deleted, and to false if it gets a new value.
  using Overwrites = std::map<std::string_view, bool>;

  void count_flushed_keys(std::uint16_t slot, std::uint32_t db);
  void count_existing_keys(std::uint32_t db, const Overwrites& overwrites);

  target::Client client_;
  flow::Tally& tally_;
  /// The pairs of a master and a database that may hold pre-existing keys.
  std::set<std::pair<std::size_t, std::uint64_t>> nonempty_dbs_;
};

}  // namespace rdbkit::rows
