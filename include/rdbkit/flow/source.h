#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/flow/batch.h"

namespace rdbkit::flow {

/// Where records come from. It is called by one thread at a time, though not always the same.
class Source {
 public:
  virtual ~Source() = default;

  /// Refills `batch` with whole records, or returns false at the end, when all is verified.
  [[nodiscard]] virtual bool next(Batch& batch) = 0;
  /// The size of the input, if that is known.
  [[nodiscard]] virtual std::optional<std::uint64_t> total_bytes() const = 0;
  /// What the user should hear once the job is over.
  [[nodiscard]] virtual std::vector<std::string> warnings() const = 0;
};

}  // namespace rdbkit::flow
