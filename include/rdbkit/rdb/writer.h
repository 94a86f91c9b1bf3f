#pragma once

#include <cstdint>

#include "rdbkit/base/buffer.h"
#include "rdbkit/rdb/dialect.h"
#include "rdbkit/rdb/record.h"

namespace rdbkit::rdb {

/// Writes the frame of a dump, and keeps its checksum. The caller appends records between `begin` and `end`.
class DumpWriter {
 public:
  /// Bytes reach `sink` in parts of about `buffer_bytes`, or larger.
  DumpWriter(std::function<void(std::string_view)> sink, std::size_t buffer_bytes);
  DumpWriter(const DumpWriter&) = delete;
  DumpWriter& operator=(const DumpWriter&) = delete;
  ~DumpWriter() = default;

  void begin(Family family, int version);
  [[nodiscard]] Buffer& out() { return out_; }
  /// As appending to `out()`, but a long run is passed on without a copy.
  void append(const io::ByteRange& bytes);
  /// Writes the end opcode and, from version 5, the checksum.
  void end();
  /// Writes the end opcode and then `trailer`, in place of the checksum.
  void end_with(std::string_view trailer);

 private:
  void pass(std::string_view bytes);

  std::function<void(std::string_view)> sink_;
  std::size_t buffer_bytes_;
  Outlet out_;
  std::uint64_t checksum_ = 0;
  int version_ = 0;
};

void write_select(Buffer& out, std::uint64_t db);
void write_table_sizes(Buffer& out, const TableSizes& sizes);
void write_aux(Buffer& out, std::string_view name, std::string_view value);
void write_library(Buffer& out, std::string_view code);
void write_expiry(Buffer& out, std::int64_t expire_at_ms);
/// A key whose value is the empty string.
void write_empty_string_key(Buffer& out, std::string_view key);

/// All that precedes a key's value, without what `dialect` cannot hold.
void write_key_header(Buffer& out, const Record& key, Encoding encoding, const Dialect& dialect);

/// The encoding of a hash that is written field by field.
[[nodiscard]] Encoding plain_hash_encoding(Family family, bool has_ttls);
/// The head of such a hash, or of a plain list, set or sorted set. `base_ms` is the earliest field expiry.
void write_plain_head(Buffer& out, Encoding encoding, std::uint64_t count, std::int64_t base_ms);
/// `expire_at_ms` is 0 for none.
void write_field(Buffer& out, Encoding encoding, std::int64_t base_ms, const Element& name,
                 const Element& value, std::int64_t expire_at_ms);
void write_scored(Buffer& out, Encoding encoding, const Element& member, double score);

}  // namespace rdbkit::rdb
