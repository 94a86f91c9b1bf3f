#pragma once

#include "rdbkit/rows/row.h"

/// The records of `rct -f json` and `jsonl`, as input for `dump-import`.
namespace rdbkit::rows {

/// Returns true for a record with `db` and only members that rct writes. An export always has `ttl`.
[[nodiscard]] bool is_rct_record(const Node::Range& members);

/// Returns the same key as a record of an export. It views `members` and `arena`. Throws a corrupt Error for
/// a malformed record, and an unsupported Error for a value that rct's JSON does not hold completely.
[[nodiscard]] Row convert_rct_record(const Node::Range& members, Arena& arena);

}  // namespace rdbkit::rows
