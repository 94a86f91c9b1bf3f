#pragma once

#include "rdbkit/flow/tally.h"
#include "rdbkit/rows/command_sink.h"
#include "rdbkit/rows/mapper.h"
#include "rdbkit/rows/reader.h"

namespace rdbkit::rows {

struct ImportJob {
  Mapping& mapping;
  CommandSink& sink;
  /// The readers' own; a failure requests it, to wake a blocked read.
  Stop& stop;
  std::size_t threads = 1;
  /// Both hold for each input.
  std::uint64_t max_records = UINT64_MAX;
  std::uint64_t skip_limit = 0;
  Pacing pacing{};
  bool is_cluster = false;
  std::function<void(const std::string&)> warn{};
  /// Called before the first command of each input, once its fields have been checked.
  std::function<void()> on_start = [] {};
  std::function<void()> on_progress = [] {};
};

/// Takes one input's records to the sink, and returns when all are confirmed. `tally` counts records as its
/// keys, and holds after a failure too. A bad record past the limit ends the job after all records before it.
void import_records(Reader& reader, const std::string& name, const ImportJob& job, flow::Tally& tally);

}  // namespace rdbkit::rows
