#pragma once

#include "rdbkit/flow/rank_set.h"
#include "summary.h"

namespace rdbkit::verify {

/// The keys of one side that may differ from the other's.
struct Suspects {
  explicit Suspects(io::Spool& spool) : ranks(spool) {}

  flow::RankSet ranks;
  Libraries libraries;
  flow::Tally tally;
};

/// A hash of a key's name and database that is unknown in advance, so that no name can be made to collide.
struct NameHash {
  NameHash(std::uint64_t db, std::string_view key);

  std::uint64_t high;
  std::uint64_t low;
};

/// Reads both sides once, and keeps 40 bytes in the spool for each key and each field that expires.
void find_suspects(const flow::Passes& a, const flow::Passes& b, Settings& settings, io::Spool& spool,
                   Suspects& in_a, Suspects& in_b);

}  // namespace rdbkit::verify
