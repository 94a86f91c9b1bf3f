#pragma once

#include <cstdint>

#include "rdbkit/memory/model.h"

/// Hash tables, as a loading server sizes them: once, for all their elements. Where the size depends on the
/// server's random hash seed, this is the expected one.
namespace rdbkit::memory {

/// Redis gives each element an entry, or only those that share a bucket with a later one.
enum class Entries : std::uint8_t { for_all, for_collisions };

/// The buckets and entries, without the table's own struct.
[[nodiscard]] double table_bytes(const Model& model, std::uint64_t elements, Entries entries);

/// How many of `places` get at least one of `items` that fall at random.
[[nodiscard]] double occupied(double places, double items);

}  // namespace rdbkit::memory
