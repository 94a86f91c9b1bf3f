#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/base/buffer.h"
#include "rdbkit/base/clock.h"
#include "rdbkit/io/byte_range.h"
#include "rdbkit/rdb/module.h"
#include "rdbkit/rdb/types.h"

namespace rdbkit::rdb {

/// What is known of one dump so far.
struct DumpInfo {
  std::string name;       ///< for messages
  std::size_t index = 0;  ///< among the job's inputs
  Family family = Family::redis;
  int version = 0;  ///< 0 for commands that follow no dump
  bool comes_from_server = false;
  /// Whether it is the base of an AOF, whose commands the job will go on to read.
  bool commands_follow = false;
  /// False if the dump has no checksum, or comes through a pipe, where only its end will tell.
  bool known_to_have_checksum = false;
  std::optional<std::int64_t> created_at_ms;
  /// `redis` or `valkey`, and its version, if the dump names them.
  std::string server_product;
  std::string server_version;
  /// The database in which the replication stream goes on after the dump.
  std::uint64_t stream_db = 0;
  /// Set for a live server that tells its time; sampled just before its snapshot.
  std::optional<ClockSample> server_clock;

  /// Returns the time against which the dump's keys expire: that of its server, or else `default_ms`.
  [[nodiscard]] std::int64_t get_reference_time_ms(std::int64_t default_ms) const {
    return server_clock ? server_clock->server_time_ms : default_ms;
  }
};

/// One entry of a dump, viewed where it was read. Nothing in its value has been decoded.
struct Record {
  enum class Kind : std::uint8_t {
    key,
    select_db,   ///< `db` is the new database
    library,     ///< a function library; `key` is its source code
    aux,         ///< `key` is the field's name, and `value()` one string
    module_aux,  ///< data that a module keeps apart from its keys
    resize,      ///< the size of the database's tables
    hint,        ///< cluster details and annotations, which a server can do without
    end,         ///< `key` is what follows the end opcode: usually the checksum
    command,     ///< `stored` is a command in RESP, and `key` its name in lower case
  };
  enum class Expiry : std::uint8_t { none, milliseconds, seconds };
  enum class Usage : std::uint8_t { unknown, idle_seconds, frequency };

  io::ByteRange stored;  ///< the whole record
  PaddedView key;
  std::uint64_t db = 0;
  std::int64_t expire_at_ms = 0;
  std::uint32_t header_size = 0;     ///< of all that precedes the value
  std::uint32_t metadata_begin = 0;  ///< within the header
  std::uint32_t metadata_end = 0;
  std::uint32_t usage_value = 0;
  Kind kind = Kind::key;
  Encoding encoding = Encoding::string;
  Type type = Type::string;
  Expiry expiry = Expiry::none;
  Usage usage = Usage::unknown;
  bool is_renamed = false;  ///< so that `stored` holds another name than `key`

  [[nodiscard]] bool expires() const { return expiry != Expiry::none; }
  [[nodiscard]] bool is_due(std::int64_t now_ms) const { return expires() && expire_at_ms < now_ms; }
  [[nodiscard]] io::ByteRange value() const {
    return stored.between(stored.offset() + header_size, stored.end());
  }
  /// What modules have attached to the key (Redis 8.6), with its opcode. Usually empty.
  [[nodiscard]] io::ByteRange metadata() const {
    return stored.between(stored.offset() + metadata_begin, stored.offset() + metadata_end);
  }
  [[nodiscard]] bool has_metadata() const { return metadata_end > metadata_begin; }
};

/// The name that a function library's first line gives it: `#!lua name=NAME`.
[[nodiscard]] std::string library_name(std::string_view code);
/// The value of an aux field.
[[nodiscard]] std::string aux_value(const Record& aux);

/// What a dump says of one database's size; 0 if it does not.
struct TableSizes {
  std::uint64_t keys = 0;
  std::uint64_t expiring_keys = 0;
};
/// Those of the keys after this record, if it changes them.
[[nodiscard]] std::optional<TableSizes> table_sizes_after(const Record& record);

/// What ends every payload of DUMP: a u16 RDB version and a checksum.
inline constexpr std::size_t kPayloadFooterBytes = 10;
/// The value in such a payload, as a key without a name. The payload must outlive it.
[[nodiscard]] Record record_of_payload(const io::ByteRange& payload);

/// Every value is a head, a number of items, and a tail. An item is an element, a pair or a packed node.
/// Only streams and module values have a tail.
struct ValueHead {
  std::uint64_t item_count = 0;
  std::int64_t field_expiry_base_ms = 0;
  std::optional<std::uint64_t> array_cursor;  ///< the index last inserted
  ModuleId module;
};

/// A part of a value that can be walked by itself.
struct Piece {
  enum class Part : std::uint8_t { whole, head, items, tail };

  Part part = Part::whole;
  ValueHead head;  ///< with the item count of this piece
  io::ByteRange items;
  io::ByteRange tail;

  [[nodiscard]] bool opens() const { return part == Part::whole || part == Part::head; }
  [[nodiscard]] bool closes() const { return part == Part::whole || part == Part::tail; }
};

/// A record above limits::kBigValueBytes, which stays on disk, and the places where its value can be cut.
/// Those depend on the value alone, never on threads or read sizes.
struct BigRecord {
  struct Cut {
    std::uint64_t offset;
    std::uint64_t items_before;
  };

  std::shared_ptr<const io::RandomAccess> file;
  Arena arena;  ///< holds the key
  ValueHead head;
  std::vector<Cut> cuts;  ///< from the first item to the end of the last

  /// Whether there is more than one run of items, so that pieces gain anything.
  [[nodiscard]] bool is_divisible() const { return cuts.size() > 2; }
  /// The head, each run of items, and the tail.
  [[nodiscard]] std::size_t piece_count() const { return cuts.size() + 1; }
  [[nodiscard]] Piece piece(const Record& record, std::size_t index) const;
};

/// Consecutive records of one dump, with the memory that they view.
struct Records {
  std::shared_ptr<const DumpInfo> source;
  std::vector<Record> list;
  /// At the beginning of the list.
  TableSizes tables;
  /// If set, the list holds just that record.
  std::shared_ptr<BigRecord> big;
  Buffer bytes;
  Arena arena;
};

}  // namespace rdbkit::rdb
