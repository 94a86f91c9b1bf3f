#pragma once

#include <cstdint>

#include "rdbkit/memory/shape.h"

/// How much memory a key takes once a server has loaded it. The same input always gives the same answer.
namespace rdbkit::memory {

/// What each key of one database pays towards its tables.
struct TableShares {
  /// Where the sizes are unknown, the tables are taken to be as full as they usually are.
  TableShares(const Model& model, const rdb::TableSizes& sizes);

  std::uint64_t key_bytes;
  std::uint64_t expiry_bytes;
};

struct Size {
  /// The name, the value, the expiry, and the key's share of the tables.
  std::uint64_t total_bytes = 0;
  std::uint64_t value_bytes = 0;
};

[[nodiscard]] Size size_of(const Model& model, const TableShares& shares, const rdb::Record& record,
                           const Shape& shape);

}  // namespace rdbkit::memory
