#pragma once

#include "rdbkit/rdb/record.h"
#include "rdbkit/rdb/string_reader.h"

namespace rdbkit::rdb {

/// Decodes all of a record, or of one piece of its value, and throws a corrupt Error if anything in it
/// contradicts the format. For dumps that no checksum vouches for.
void check(const Record& record, Scratch& scratch, const Piece& piece = {});

}  // namespace rdbkit::rdb
