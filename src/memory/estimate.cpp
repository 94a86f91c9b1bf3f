#include "rdbkit/memory/estimate.h"

#include <cmath>

#include "layout.h"
#include "rdbkit/rdb/intset.h"
#include "tables.h"

namespace rdbkit::memory {
namespace {

using rdb::Type;
using Design = Model::Design;

constexpr std::uint64_t kExpiryBytes = 8;

std::uint64_t rounded(double bytes) { return static_cast<std::uint64_t>(std::llround(bytes)); }

std::uint64_t share_of_table(const Model& model, std::uint64_t keys) {
  constexpr std::uint64_t kUsualKeys = 700'000;
  // No server holds more, and a damaged hint must not overflow.
  if (keys == 0 || keys > UINT32_MAX) keys = kUsualKeys;
  const Entries entries = model.design == Design::separate ? Entries::for_all : Entries::for_collisions;
  return rounded(table_bytes(model, keys, entries) / static_cast<double>(keys));
}

// What an embedding server adds to a key's object. A long name has room for an expiry in any case.
std::uint64_t embedded_key_bytes(const rdb::Record& record, bool is_spacious) {
  return 1 + Model::string_size(record.key.size()) + (record.expires() || is_spacious ? kExpiryBytes : 0);
}

std::uint64_t object_bytes(const Model& model, const rdb::Record& record) {
  constexpr std::uint64_t kLongKeyBytes = 128;
  if (model.design == Design::separate) return kObjectBytes + model.string(record.key.size());
  return model.allocation(kObjectBytes + embedded_key_bytes(record, model.design == Design::valkey &&
                                                                        record.key.size() >= kLongKeyBytes));
}

// With the key's name and object, which may hold the value.
std::uint64_t string_key_bytes(const Model& model, const rdb::Record& record, const Shape& shape) {
  constexpr std::uint64_t kCacheLineBytes = 64;
  const std::uint64_t object = object_bytes(model, record);
  if (shape.integer_width > 0)
    return shape.is_shared && model.design == Design::separate ? object - kObjectBytes : object;
  const std::uint64_t length = shape.fixed_bytes;
  const std::uint64_t embedded = kObjectBytes + Model::flagged_string_size(length);
  const std::uint64_t together = embedded + embedded_key_bytes(record, false);
  if (model.design == Design::separate && length <= kMaxEmbeddedString)
    return object - kObjectBytes + model.allocation(embedded);
  if (model.design == Design::redis && together <= kCacheLineBytes) return model.allocation(together);
  if (model.design == Design::valkey && together - kPointerBytes <= 2 * kCacheLineBytes)
    return model.allocation(together - kPointerBytes);
  return object + model.string(length);
}

// Valkey files expiring fields in windows of 16 ms to 8 s, each one pointer, a vector or a table.
// Their deadlines are taken to be spread evenly.
double valkey_field_expiry_bytes(const Model& model, const Shape& shape) {
  constexpr double kMostInVector = 127;
  constexpr double kWindowBytes = 41;
  const auto vector_bytes = [&](double fields) {
    return fields < 1.5 ? 0 : static_cast<double>(model.allocation(kPointerBytes * (1 + rounded(fields))));
  };
  const auto fields = static_cast<double>(shape.expiring_fields);
  if (fields <= kMostInVector) return vector_bytes(fields);
  const auto span_ms = static_cast<double>(shape.last_expiry_ms - shape.first_expiry_ms);
  if (const double windows = std::floor(span_ms / 16) + 1; fields / windows > kMostInVector) {
    return windows * (kWindowBytes + static_cast<double>(model.table_bytes) +
                      table_bytes(model, rounded(fields / windows), Entries::for_all));
  }
  const double windows = std::max(occupied(span_ms / 8192 + 1, fields), std::ceil(fields / kMostInVector));
  return windows * (kWindowBytes + vector_bytes(fields / windows));
}

// Redis chains them in segments of up to 16. Those of one second share a leaf of its tree.
double field_expiry_bytes(const Model& model, const Shape& shape) {
  constexpr double kPerSegment = 16;
  constexpr double kSegmentBytes = 24;
  constexpr double kLeafBytes = 38;
  if (shape.expiring_fields == 0) return 0;
  if (model.design == Design::valkey) return valkey_field_expiry_bytes(model, shape);
  const double segments = static_cast<double>(shape.expiring_fields) / kPerSegment;
  if (segments <= 1) return 0;
  const double seconds = static_cast<double>(shape.last_expiry_ms - shape.first_expiry_ms) / 1024 + 1;
  return segments * kSegmentBytes + std::min(seconds, 1.7 * segments) * kLeafBytes;
}

// Redis lets the table of a hash with TTLs grow while it loads. Each later field moves one bucket out of the
// old table, so that may still be there.
std::uint64_t old_table_bytes(const Model& model, const Shape& shape) {
  const std::uint64_t buckets = std::bit_ceil(shape.elements) / 2;
  const auto size = static_cast<double>(buckets);
  if (buckets < 4 || static_cast<double>(shape.elements - buckets) > occupied(size, size)) return 0;
  return buckets * (kPointerBytes + (model.design == Design::redis ? 1 : 0));
}

std::uint64_t table_value_bytes(const Model& model, Type type, const Shape& shape) {
  constexpr std::uint64_t kMaxLevel = 32;
  constexpr std::uint64_t kSortedSetBytes = 16;
  constexpr std::uint64_t kExpiryMetadataBytes = 32;
  const bool saves_entries = model.design == Design::redis || (type == Type::set && model.has_small_forms);
  std::uint64_t metadata_bytes = type == Type::sortedset ? 0 : model.table_metadata_bytes;
  if (model.design == Design::valkey && (type == Type::hash || type == Type::ttlhash))
    metadata_bytes = kPointerBytes;
  if (model.design != Design::valkey && shape.expiring_fields > 0) metadata_bytes = kExpiryMetadataBytes;
  std::uint64_t bytes =
      model.allocation(model.table_bytes + metadata_bytes) + shape.separate_fractions / Shape::kFractions +
      rounded(table_bytes(model, shape.elements, saves_entries ? Entries::for_collisions : Entries::for_all) +
              field_expiry_bytes(model, shape));
  if (model.design != Design::valkey && shape.expiring_fields > 0) bytes += old_table_bytes(model, shape);
  if (type != Type::sortedset) return bytes;
  if (model.skiplist_bytes > 0) bytes += model.allocation(model.skiplist_bytes);
  return bytes + kSortedSetBytes + model.allocation(bare_node_bytes(model) + kMaxLevel * kLevelBytes);
}

std::uint64_t list_bytes(const Model& model, const Shape& shape) {
  std::uint64_t nodes = shape.nodes;
  std::uint64_t bytes = shape.fixed_bytes;
  if (shape.packed_bytes > 0) {
    const std::uint64_t room = kMaxListNodeBytes - empty_packed_bytes(model);
    const std::uint64_t filled = std::min(shape.packed_bytes / room + 1, shape.elements);
    nodes += filled;
    bytes += filled * model.allocation(empty_packed_bytes(model) + shape.packed_bytes / filled);
  }
  if (model.has_small_forms && nodes == 1 && bytes <= kMaxListNodeBytes) return bytes;
  return model.allocation(model.quicklist_bytes) + nodes * model.allocation(model.quicklist_node_bytes) +
         bytes;
}

// For a hash, a set or a sorted set.
std::uint64_t collection_bytes(const Model& model, const rdb::Record& record, const Shape& shape) {
  const Type type = record.type;
  const bool expires = type == Type::ttlhash && model.has_field_ttls;
  const std::uint64_t expiry_bytes =
      expires && model.expiring_listpack_bytes > 0 ? model.allocation(model.expiring_listpack_bytes) : 0;
  if (is_loaded_as_stored(model, record)) return shape.fixed_bytes + expiry_bytes;
  // The packed size of a long value is not summed.
  const bool is_short = shape.packed_bytes > 0;
  if (is_short && type == Type::set && shape.elements <= kMaxIntsetMembers && shape.integer_width <= 8)
    return model.allocation(rdb::IntsetCursor::kHeaderBytes + shape.elements * shape.integer_width);
  const bool has_packed_form = type == Type::set ? model.has_small_forms : !expires || expiry_bytes > 0;
  const std::uint64_t most =
      type == Type::set || type == Type::sortedset ? kMaxPackedMembers : kMaxPackedFields;
  if (is_short && has_packed_form && shape.elements <= most && shape.longest_text <= kMaxPackedElementBytes)
    return model.allocation(empty_packed_bytes(model) + shape.packed_bytes) + expiry_bytes;
  return table_value_bytes(model, type, shape);
}

std::uint64_t value_bytes(const Model& model, const rdb::Record& record, const Shape& shape) {
  constexpr std::uint64_t kArrayBytes = 80;
  switch (record.type) {
    case Type::list:
      return list_bytes(model, shape);
    case Type::stream:
      return model.allocation(model.stream_bytes) + model.allocation(model.radix_tree_bytes) +
             shape.fixed_bytes + (shape.nodes == 0 ? kPointerBytes : 0);
    case Type::array:
      return kArrayBytes + shape.slices.bytes(model) + shape.fixed_bytes;
    case Type::module:
    case Type::vectorset:
      return shape.fixed_bytes;
    default:
      return collection_bytes(model, record, shape);
  }
}

}  // namespace

TableShares::TableShares(const Model& model, const rdb::TableSizes& sizes)
    : key_bytes(share_of_table(model, sizes.keys)),
      expiry_bytes(share_of_table(model, sizes.expiring_keys)) {}

Size size_of(const Model& model, const TableShares& shares, const rdb::Record& record, const Shape& shape) {
  // Its place among the database's hashes with expiring fields.
  constexpr std::uint64_t kExpiringHashBytes = 5;
  std::uint64_t bytes = shares.key_bytes + (record.expires() ? shares.expiry_bytes : 0);
  if (record.type == Type::string) [[likely]]
    return {bytes + string_key_bytes(model, record, shape),
            shape.integer_width > 0 ? 0 : model.string(shape.fixed_bytes)};
  if (shape.expiring_fields > 0)
    bytes += model.design == Design::valkey ? shares.key_bytes : kExpiringHashBytes;
  const std::uint64_t value = value_bytes(model, record, shape);
  return {bytes + object_bytes(model, record) + value, value};
}

}  // namespace rdbkit::memory
