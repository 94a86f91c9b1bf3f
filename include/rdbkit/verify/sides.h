#pragma once

#include "rdbkit/filter/key_filter.h"
#include "rdbkit/source/inputs.h"
#include "rdbkit/verify/compare.h"

namespace rdbkit::verify {

/// What sides are read with. It must outlive them.
struct Means {
  source::Environment environment;
  flow::Drive drive;
  bool base_only = false;
};

/// A has its keys filtered and renamed. B keeps its names, and has the keys that pass the filters, or that
/// keys which pass them are renamed to. A job's target has only the latter.
enum class Role : std::uint8_t { a, b, target };

/// Receives all of a source. A server that refuses PSYNC is scanned, and the other way round.
/// With `finds_cluster`, one node stands for its whole cluster.
[[nodiscard]] Side open_side(source::Origin origin, Role role, const filter::Rules& rules, const Means& means,
                             bool finds_cluster = true);

/// As B, just those keys of a server that `wanted` has.
[[nodiscard]] Side fetch_side(const net::Uri& uri, const flow::Passes& wanted, const Means& means);

}  // namespace rdbkit::verify
