#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "rdbkit/rdb/dialect.h"

namespace rdbkit::memory {

inline constexpr std::uint64_t kPointerBytes = 8;

/// The structures and default settings of one 64-bit server version with jemalloc, outside cluster mode.
/// The defaults are Redis 6.2's.
struct Model {
  /// Where keys, fields and members are kept.
  enum class Design : std::uint8_t {
    separate,  ///< each string in an allocation of its own
    redis,     ///< from 8.2, inside their object, entry or node
    valkey,    ///< likewise, and in tables of 64-byte buckets
  };

  std::string_view server;
  /// The step between jemalloc's smallest size classes.
  std::uint64_t quantum = 8;
  /// Whether packed values stay packed whatever their length, as the settings that wrote them allow.
  bool keeps_packed = false;

  Design design = Design::separate;
  rdb::Container packing = rdb::Container::ziplist;
  /// Whether small sets and lists are one listpack, and a set's table holds members without entries.
  bool has_small_forms = false;
  bool has_field_ttls = false;

  std::uint64_t table_bytes = 96;
  std::uint64_t table_metadata_bytes = 0;
  std::uint64_t quicklist_bytes = 40;
  std::uint64_t quicklist_node_bytes = 32;
  std::uint64_t skiplist_bytes = 32;
  std::uint64_t expiring_listpack_bytes = 0;
  std::uint64_t radix_tree_bytes = 24;
  std::uint64_t stream_bytes = 40;
  std::uint64_t group_bytes = 32;
  std::uint64_t consumer_bytes = 24;
  std::uint64_t pending_bytes = 24;

  /// What the allocator hands out for `size` bytes: steps of a quantum, then four steps to each doubling.
  [[nodiscard]] std::uint64_t allocation(std::uint64_t size) const {
    if (size <= 8) return 8;
    const std::uint64_t step = std::max(quantum, std::bit_floor(size - 1) / 4);
    return (size + step - 1) & ~(step - 1);
  }
  /// A string of `size` bytes with its header and closing zero (an sds).
  [[nodiscard]] static std::uint64_t string_size(std::uint64_t size) {
    return 2 + size + (size >= 32 ? 2U : 0U) + (size >= 256 ? 2U : 0U) + (size >= 65536 ? 4U : 0U);
  }
  /// The same without the shortest header, which has no room for flags or for a capacity.
  [[nodiscard]] static std::uint64_t flagged_string_size(std::uint64_t size) {
    return std::max(size + 4, string_size(size));
  }
  [[nodiscard]] std::uint64_t string(std::uint64_t size) const { return allocation(string_size(size)); }
};

[[nodiscard]] std::span<const Model> models();

struct ModelChoice {
  Model model;
  /// For the user, if the model is not that of the server itself.
  std::string remark;
};

[[nodiscard]] ModelChoice model_for(const rdb::Dialect& server);
/// That of the server that wrote it.
[[nodiscard]] ModelChoice model_for(const rdb::DumpInfo& dump);

}  // namespace rdbkit::memory
