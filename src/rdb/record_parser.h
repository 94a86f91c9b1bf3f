#pragma once

#include <cstdint>

#include "rdbkit/io/cursor.h"
#include "rdbkit/rdb/record.h"
#include "rdbkit/rdb/string_reader.h"

namespace rdbkit::rdb {

/// Finds the end of one record and fills in its header. A key's record is
///
///   [expiry] [LRU or LFU] [metadata] type, key, value
///
/// and every other record is an opcode with its operands.
class RecordParser {
 public:
  RecordParser(io::Cursor& in, Family family, int version)
      : in_(in), family_(family), version_(version), encodings_(encodings_of(family)) {}

  /// Sets all of `record` but `stored`; its `db` must be the current one. Text that had to be expanded goes
  /// to `arena`. If `big` is given, it receives the places where the value can be cut.
  /// Returns how many bytes the record gains by expanding.
  std::uint64_t parse(Record& record, Arena& arena, BigRecord* big);

  /// Appends as many short records as the cursor holds, up to the limits of a batch, whose size so far is
  /// `batch_size`. Requires a stable cursor.
  void parse_short_records(std::uint64_t db, std::vector<Record>& list, std::uint64_t& batch_size);

 private:
  void parse_key(Record& record, Encoding encoding, Arena& arena, BigRecord* big);
  void walk_and_cut(Encoding encoding, const ValueHead& head, BigRecord& big);
  bool parse_prefix(std::uint8_t opcode, Record& record);
  void parse_other(std::uint8_t opcode, Record& record, Arena& arena);
  PaddedView parse_rc_library(Arena& arena);
  PaddedView keep_string(Arena& arena);
  void skip_lengths(std::uint64_t count);
  [[nodiscard]] std::uint32_t header_size() const;
  [[noreturn]] void fail_unknown(std::uint8_t opcode) const;

  io::Cursor& in_;
  Family family_;
  int version_;
  EncodingTable encodings_;
  std::uint64_t record_offset_ = 0;
  std::uint64_t gain_ = 0;
  Buffer text_;
  Scratch unused_;
};

}  // namespace rdbkit::rdb
