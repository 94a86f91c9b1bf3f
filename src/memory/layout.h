#pragma once

#include <cstdint>

#include "rdbkit/memory/model.h"

/// What all modelled servers share.
namespace rdbkit::memory {

inline constexpr std::uint64_t kObjectBytes = 16;
inline constexpr std::uint64_t kTableEntryBytes = 24;
inline constexpr std::uint64_t kMaxEmbeddedString = 44;
inline constexpr std::uint64_t kMaxListNodeBytes = 8192;

/// A collection within these limits is packed when it is loaded.
inline constexpr std::uint64_t kMaxPackedFields = 512;
inline constexpr std::uint64_t kMaxPackedMembers = 128;
inline constexpr std::uint64_t kMaxIntsetMembers = 512;
inline constexpr std::uint64_t kMaxPackedElementBytes = 64;

[[nodiscard]] inline std::uint64_t empty_packed_bytes(const Model& model) {
  return model.packing == rdb::Container::ziplist ? 11 : 7;
}

/// A skiplist node, with and without its levels.
inline constexpr std::uint64_t kLevelBytes = 16;
[[nodiscard]] inline std::uint64_t bare_node_bytes(const Model& model) {
  return model.design == Model::Design::separate ? 24 : 16;
}

/// Whether the server keeps a value's nodes as they are stored, and does not build it from its elements.
[[nodiscard]] inline bool is_loaded_as_stored(const Model& model, const rdb::Record& record) {
  const rdb::Container container = info_of(record.encoding).container;
  if (record.type == rdb::Type::stream) return true;
  if (record.type == rdb::Type::list) return container == model.packing;
  if (!model.keeps_packed) return false;
  if (record.type == rdb::Type::set)
    return container == rdb::Container::intset || (container == model.packing && model.has_small_forms);
  return container == model.packing &&
         (record.type != rdb::Type::ttlhash || model.expiring_listpack_bytes > 0);
}

}  // namespace rdbkit::memory
