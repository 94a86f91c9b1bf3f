#pragma once

#include <string>
#include <vector>

#include "rdbkit/io/spooled_pipe.h"
#include "rdbkit/net/connection.h"
#include "rdbkit/source/input.h"

namespace rdbkit::source {

struct ScanJob {
  net::Connection& server;
  const net::LinkSettings& link;
  RateLimit& key_rate;
  io::Spool& spool;
  const Stop& stop;
  /// For each list that must be made unique, of keys or of one key's elements.
  std::size_t sort_memory_bytes;
  std::vector<std::string>& warnings;
  const ScanChoice& choice;
  /// Those of a cluster's shard, or nullptr.
  const SlotSet* slots;
  /// How far the server's clock is ahead of this host's.
  std::int64_t clock_lead_ms = 0;
};

/// Reads a server with SCAN and DUMP, and writes what it finds as a dump. Each key is in it once.
void scan_into_dump(const ScanJob& job, const io::SpooledPipe::Write& write);

}  // namespace rdbkit::source
