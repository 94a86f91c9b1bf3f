#pragma once

#include <cstddef>
#include <functional>

#include "rdbkit/base/stop.h"
#include "rdbkit/flow/output.h"
#include "rdbkit/flow/selector.h"
#include "rdbkit/flow/source.h"

namespace rdbkit::flow {

struct Job {
  Source& source;
  /// The source's own; a failure requests it, to wake a blocked read.
  Stop& stop;
  std::size_t threads = 1;
  /// Without one, every key goes on as it is.
  const Selector* selector = nullptr;
  /// Called in the ordered step, after each batch.
  std::function<void(const Tally&)> on_progress{};
};

/// Takes all of the source through the selector into `output`, and gives every record of a dump that has
/// no checksum the full structural check. Throws the Error that comes first in the source's order.
/// `total` is kept up to date, so that it holds after a failure too.
void run(const Job& job, Output& output, Tally& total);

/// Reads the source to its end, with the same checks, and writes nothing.
void verify(const Job& job);

}  // namespace rdbkit::flow
