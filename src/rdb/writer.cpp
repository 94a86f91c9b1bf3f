#include "rdbkit/rdb/writer.h"

#include "rdbkit/base/crc64.h"
#include "rdbkit/rdb/primitives.h"

namespace rdbkit::rdb {

DumpWriter::DumpWriter(std::function<void(std::string_view)> sink, std::size_t buffer_bytes)
    : sink_(std::move(sink)),
      buffer_bytes_(buffer_bytes),
      out_(buffer_bytes, [this](PaddedView bytes) { pass(bytes); }) {}

void DumpWriter::pass(std::string_view bytes) {
  checksum_ = crc64(checksum_, bytes);
  sink_(bytes);
}

void DumpWriter::begin(Family family, int version) {
  version_ = version;
  out_.append(family == Family::redis ? fmt::format("REDIS{:04}", version)
                                      : fmt::format("VALKEY{:03}", version));
}

void DumpWriter::append(const io::ByteRange& bytes) {
  if (!bytes.in_memory() || bytes.size() < buffer_bytes_ / 4) return bytes.append_to(out_);
  out_.flush();
  pass(bytes.view());
}

void DumpWriter::end() {
  end_with("");
  if (version_ >= kFirstChecksumVersion) out_.append_le(checksum_);
  out_.flush();
}

void DumpWriter::end_with(std::string_view trailer) {
  out_.append_le(opcode::kEnd);
  out_.append(trailer);
  out_.flush();
}

void write_select(Buffer& out, std::uint64_t db) {
  out.append_le(opcode::kSelectDb);
  write_length(out, db);
}

void write_table_sizes(Buffer& out, const TableSizes& sizes) {
  out.append_le(opcode::kResize);
  write_length(out, sizes.keys);
  write_length(out, sizes.expiring_keys);
}

void write_aux(Buffer& out, std::string_view name, std::string_view value) {
  out.append_le(opcode::kAux);
  write_string(out, name);
  write_string(out, value);
}

void write_library(Buffer& out, std::string_view code) {
  out.append_le(opcode::kLibrary);
  write_string(out, code);
}

void write_expiry(Buffer& out, std::int64_t expire_at_ms) {
  out.append_le(opcode::kExpireMs);
  out.append_le(expire_at_ms);
}

void write_empty_string_key(Buffer& out, std::string_view key) {
  out.append_le(info_of(Encoding::string).type_byte);
  write_string(out, key);
  write_string(out, "");
}

void write_key_header(Buffer& out, const Record& key, Encoding encoding, const Dialect& dialect) {
  if (key.expiry == Record::Expiry::milliseconds) write_expiry(out, key.expire_at_ms);
  if (key.expiry == Record::Expiry::seconds) {
    out.append_le(opcode::kExpireSeconds);
    out.append_le(static_cast<std::int32_t>(key.expire_at_ms / 1000));
  }
  if (key.usage == Record::Usage::idle_seconds && dialect.has_usage_data()) {
    out.append_le(opcode::kIdle);
    write_length(out, key.usage_value);
  } else if (key.usage == Record::Usage::frequency && dialect.has_usage_data()) {
    out.append_le(opcode::kFrequency);
    out.append_le(static_cast<std::uint8_t>(key.usage_value));
  }
  if (key.has_metadata() && dialect.has_key_metadata()) key.metadata().append_to(out);
  out.append_le(info_of(encoding).type_byte);
  write_string(out, key.key);
}

Encoding plain_hash_encoding(Family family, bool has_ttls) {
  if (!has_ttls) return Encoding::hash;
  return family == Family::valkey ? Encoding::hash_ttl_valkey : Encoding::hash_ttl;
}

void write_plain_head(Buffer& out, Encoding encoding, std::uint64_t count, std::int64_t base_ms) {
  if (encoding == Encoding::hash_ttl) out.append_le(base_ms);
  write_length(out, count);
}

void write_field(Buffer& out, Encoding encoding, std::int64_t base_ms, const Element& name,
                 const Element& value, std::int64_t expire_at_ms) {
  if (encoding == Encoding::hash_ttl) {
    write_length(out, expire_at_ms == 0 ? 0 : static_cast<std::uint64_t>(expire_at_ms - base_ms) + 1);
  }
  write_string(out, name);
  write_string(out, value);
  if (encoding == Encoding::hash_ttl_valkey)
    out.append_le(expire_at_ms == 0 ? std::int64_t{-1} : expire_at_ms);
}

void write_scored(Buffer& out, Encoding encoding, const Element& member, double score) {
  write_string(out, member);
  if (encoding == Encoding::zset) return out.append_le(score);
  write_text_score(out, score);
}

}  // namespace rdbkit::rdb
