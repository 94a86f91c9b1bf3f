#pragma once

#include "rdbkit/convert/rebuild.h"

namespace rdbkit::convert {

/// Writes the commands that rebuild one piece of a stream, with its groups and pending entries.
void write_stream_commands(const Rebuilder::Task& task, rdb::Scratch& scratch, Outlet& out);

}  // namespace rdbkit::convert
