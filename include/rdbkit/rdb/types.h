#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

namespace rdbkit::rdb {

/// Who wrote a dump. The two give different meanings to type 22 and opcode 243.
enum class Family : std::uint8_t { redis, valkey };

/// A key's type as users name it, in the order that `rct -f count` lists them.
enum class Type : std::uint8_t {
  sortedset,
  set,
  string,
  stream,
  module,
  list,
  ttlhash,
  hash,
  array,
  vectorset
};
inline constexpr std::size_t kTypeCount = 10;

inline constexpr std::array<std::string_view, kTypeCount> kTypeNames = {
    "sortedset", "set", "string", "stream", "module", "list", "ttlhash", "hash", "array", "vectorset"};

[[nodiscard]] constexpr std::string_view name_of(Type type) { return kTypeNames[std::to_underlying(type)]; }

/// The type as a client sees it: a hash is a hash, with or without field TTLs.
[[nodiscard]] constexpr Type client_type(Type type) { return type == Type::ttlhash ? Type::hash : type; }

/// What TYPE answers, unless the value is a module's.
[[nodiscard]] constexpr std::string_view client_name_of(Type type) {
  return type == Type::sortedset ? "zset" : name_of(client_type(type));
}

/// How a value is laid out in a dump. Each has a row in kEncodings.
enum class Encoding : std::uint8_t {
  string,
  list,
  set,
  zset_text,
  hash,
  zset,
  module_v1,
  module,
  hash_zipmap,
  list_ziplist,
  set_intset,
  zset_ziplist,
  hash_ziplist,
  list_quicklist,
  stream_v1,
  hash_listpack,
  zset_listpack,
  list_quicklist2,
  stream_v2,
  set_listpack,
  stream_v3,
  hash_ttl_rc,
  hash_listpack_ttl_rc,
  hash_ttl,
  hash_listpack_ttl,
  stream_v4,
  stream_v5,
  array,
  hash_ttl_valkey,
};

/// The packed structure that holds a value's elements, if any.
enum class Container : std::uint8_t { none, zipmap, ziplist, intset, listpack };

/// A value's frame: one item, a count and that many items, or module data.
enum class Frame : std::uint8_t { single, counted, module };

struct EncodingInfo {
  std::uint8_t type_byte;
  Type type;
  Frame frame;
  Container container;
  int since_version;      ///< the first RDB version that has it
  std::string_view name;  ///< as `rct -f mem` shows it
};

inline constexpr int kOldestVersion = 1;
inline constexpr int kFirstChecksumVersion = 5;
inline constexpr int kLastSharedVersion = 11;  ///< the families part ways after this one
inline constexpr int kNewestRedisVersion = 14;
inline constexpr int kValkeyVersion = 80;

inline constexpr auto kEncodings = std::to_array<EncodingInfo>({
    {0, Type::string, Frame::single, Container::none, 1, "string"},
    {1, Type::list, Frame::counted, Container::none, 1, "list"},
    {2, Type::set, Frame::counted, Container::none, 1, "hash"},
    {3, Type::sortedset, Frame::counted, Container::none, 1, "skiplist"},
    {4, Type::hash, Frame::counted, Container::none, 1, "hash"},
    {5, Type::sortedset, Frame::counted, Container::none, 8, "skiplist"},
    {6, Type::module, Frame::module, Container::none, 8, "module"},
    {7, Type::module, Frame::module, Container::none, 8, "module2"},
    {9, Type::hash, Frame::single, Container::zipmap, 2, "zipmap"},
    {10, Type::list, Frame::single, Container::ziplist, 2, "ziplist"},
    {11, Type::set, Frame::single, Container::intset, 2, "intset"},
    {12, Type::sortedset, Frame::single, Container::ziplist, 2, "ziplist"},
    {13, Type::hash, Frame::single, Container::ziplist, 4, "ziplist"},
    {14, Type::list, Frame::counted, Container::ziplist, 7, "quicklist"},
    {15, Type::stream, Frame::counted, Container::listpack, 9, "listpacks"},
    {16, Type::hash, Frame::single, Container::listpack, 10, "listpack"},
    {17, Type::sortedset, Frame::single, Container::listpack, 10, "listpack"},
    {18, Type::list, Frame::counted, Container::listpack, 10, "quicklist2"},
    {19, Type::stream, Frame::counted, Container::listpack, 10, "listpacks2"},
    {20, Type::set, Frame::single, Container::listpack, 11, "listpack"},
    {21, Type::stream, Frame::counted, Container::listpack, 11, "listpacks3"},
    {22, Type::ttlhash, Frame::counted, Container::none, 12, "hashmetadata"},
    {23, Type::ttlhash, Frame::single, Container::listpack, 12, "hashlistpackex"},
    {24, Type::ttlhash, Frame::counted, Container::none, 12, "hashmetadata"},
    {25, Type::ttlhash, Frame::single, Container::listpack, 12, "hashlistpackex"},
    {26, Type::stream, Frame::counted, Container::listpack, 13, "listpacks4"},
    {27, Type::stream, Frame::counted, Container::listpack, 14, "listpacks5"},
    {28, Type::array, Frame::counted, Container::none, 14, "array"},
    {22, Type::ttlhash, Frame::counted, Container::none, kValkeyVersion, "hashmetadata"},
});
static_assert(kEncodings.size() == static_cast<std::size_t>(Encoding::hash_ttl_valkey) + 1);

[[nodiscard]] constexpr const EncodingInfo& info_of(Encoding encoding) {
  return kEncodings[std::to_underlying(encoding)];
}

/// Whether more follows a value's items: a stream's state, or a module's data.
[[nodiscard]] constexpr bool has_tail(Encoding encoding) {
  return info_of(encoding).type == Type::stream || info_of(encoding).frame == Frame::module;
}

/// Whether any server of `family` knows what came with RDB version `since_version`.
[[nodiscard]] constexpr bool belongs_to(Family family, int since_version) {
  return since_version <= kLastSharedVersion ||
         (since_version == kValkeyVersion) == (family == Family::valkey);
}

/// What each type byte means to one family.
using EncodingTable = std::array<std::optional<Encoding>, 256>;

[[nodiscard]] constexpr EncodingTable encodings_of(Family family) {
  EncodingTable table{};
  for (std::size_t row = 0; row < kEncodings.size(); ++row) {
    if (belongs_to(family, kEncodings[row].since_version)) {
      table[kEncodings[row].type_byte] = static_cast<Encoding>(row);
    }
  }
  return table;
}

/// The bytes that begin a record and are not value types.
namespace opcode {
inline constexpr std::uint8_t kEnterpriseLru = 107;
inline constexpr std::uint8_t kEnterpriseSlot = 121;
inline constexpr std::uint8_t kMetadataOrSlotImport = 243;
inline constexpr std::uint8_t kSlotInfo = 244;
inline constexpr std::uint8_t kLibrary = 245;
inline constexpr std::uint8_t kLibraryRc = 246;
inline constexpr std::uint8_t kModuleAux = 247;
inline constexpr std::uint8_t kIdle = 248;
inline constexpr std::uint8_t kFrequency = 249;
inline constexpr std::uint8_t kAux = 250;
inline constexpr std::uint8_t kResize = 251;
inline constexpr std::uint8_t kExpireMs = 252;
inline constexpr std::uint8_t kExpireSeconds = 253;
inline constexpr std::uint8_t kSelectDb = 254;
inline constexpr std::uint8_t kEnd = 255;
}  // namespace opcode

}  // namespace rdbkit::rdb
