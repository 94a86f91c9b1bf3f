#pragma once

#include <memory>
#include <optional>

#include "rdbkit/flow/tally.h"
#include "rdbkit/rdb/record.h"

namespace rdbkit::flow {

/// Decides which keys go on, and under what name. Each thread uses a copy of its own.
/// Commands bypass it: an output that takes them has a command::CommandPlanner.
class Selector {
 public:
  virtual ~Selector() = default;

  [[nodiscard]] virtual std::unique_ptr<Selector> clone() const = 0;
  /// The fate of a key that is dropped, or nullopt to keep it.
  [[nodiscard]] virtual std::optional<Fate> judge(const rdb::Record& key, const rdb::DumpInfo& source) = 0;
  /// Changes the name or database of a record that goes on. New names are kept in `arena`.
  virtual void rename(rdb::Record& record, Arena& arena) const = 0;
};

}  // namespace rdbkit::flow
