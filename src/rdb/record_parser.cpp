#include "record_parser.h"

#include <algorithm>
#include <utility>

#include "rdbkit/rdb/walker.h"
#include "short_record.h"

namespace rdbkit::rdb {
namespace {

struct Skipper : Visitor {
  static constexpr Depth kDepth = Depth::skip;

  explicit Skipper(std::uint64_t& total_gain) : total(total_gain) {}
  void passed_compressed(std::uint64_t gain) { total += gain; }

  std::uint64_t& total;
};

}  // namespace

std::uint64_t RecordParser::parse(Record& record, Arena& arena, BigRecord* big) {
  record_offset_ = in_.offset();
  gain_ = 0;
  bool prefixed = false;
  while (true) {
    const std::uint8_t opcode = in_.byte();
    if (const std::optional<Encoding> encoding = encodings_[opcode]) [[likely]] {
      parse_key(record, *encoding, arena, big);
      return gain_;
    }
    if (!parse_prefix(opcode, record)) {
      parse_other(opcode, record, arena);
      if (prefixed)
        fail_at(in_, "a key's expiry or usage data is followed by opcode {}, not by a key", opcode);
      return gain_;
    }
    prefixed = prefixed || opcode != opcode::kEnterpriseSlot;
  }
}

void RecordParser::parse_short_records(std::uint64_t db, std::vector<Record>& list,
                                       std::uint64_t& batch_size) {
  const PaddedView bytes(in_.peek(0), in_.buffered());
  const std::uint64_t offset = in_.offset();
  std::size_t used = 0;
  std::uint64_t gain = batch_size;
  for (std::size_t room = limits::kBatchRecords - list.size();
       room > 0 && used + gain < limits::kBatchBytes && bytes.size() - used >= short_record::kMaxHeaderBytes;
       --room) {
    Record& record = list.emplace_back();
    const std::size_t size =
        short_record::parse(bytes.slice(used, bytes.size() - used), encodings_, record, gain);
    if (size == 0) {
      list.pop_back();
      break;
    }
    record.stored = io::ByteRange(bytes.slice(used, size), offset + used);
    record.db = db;
    used += size;
  }
  in_.skip(used);
  batch_size = used + gain;
}

inline void RecordParser::parse_key(Record& record, Encoding encoding, Arena& arena, BigRecord* big) {
  record.encoding = encoding;
  record.type = info_of(encoding).type;
  record.key = keep_string(arena);
  record.header_size = header_size();

  const ValueHead head = read_head(in_, encoding);
  if (big == nullptr) [[likely]] {
    Skipper skipper(gain_);
    ItemWalker(in_, unused_, skipper).walk(encoding, head, head.item_count);
  } else {
    walk_and_cut(encoding, head, *big);
  }
  if (has_tail(encoding)) [[unlikely]] {
    if (head.module.is_vector_set()) record.type = Type::vectorset;
    skip_tail(in_, encoding);
  }
}

void RecordParser::walk_and_cut(Encoding encoding, const ValueHead& head, BigRecord& big) {
  // Unless elements are large, a cut falls between two commands of the default batch size.
  constexpr std::uint64_t kCommandItems = 128;
  const bool packed = info_of(encoding).container != Container::none;
  const std::uint64_t step = packed ? 1 : 8;

  Skipper skipper(gain_);
  big.head = head;
  big.cuts = {{in_.offset(), 0}};
  std::uint64_t position_at_cut = in_.offset() + gain_;
  for (std::uint64_t done = 0; done < head.item_count;) {
    const std::uint64_t count = std::min(step, head.item_count - done);
    ItemWalker(in_, unused_, skipper).walk(encoding, head, count);
    done += count;
    const std::uint64_t size = in_.offset() + gain_ - position_at_cut;
    const bool aligned = packed || done % kCommandItems == 0;
    if (size >= (aligned ? 1 : 3) * limits::kBatchBytes || done == head.item_count) {
      big.cuts.push_back({in_.offset(), done});
      position_at_cut += size;
    }
  }
}

inline bool RecordParser::parse_prefix(std::uint8_t opcode, Record& record) {
  switch (opcode) {
    case opcode::kExpireMs:
      record.expire_at_ms = in_.fixed<std::int64_t>();
      // A server takes -1 for no expiry.
      record.expiry = record.expire_at_ms == -1 ? Record::Expiry::none : Record::Expiry::milliseconds;
      return true;
    case opcode::kExpireSeconds:
      record.expire_at_ms = std::int64_t{in_.fixed<std::int32_t>()} * 1000;
      record.expiry = Record::Expiry::seconds;
      return true;
    case opcode::kIdle:
      record.usage = Record::Usage::idle_seconds;
      record.usage_value = static_cast<std::uint32_t>(std::min<std::uint64_t>(read_length(in_), UINT32_MAX));
      return true;
    case opcode::kFrequency:
      record.usage = Record::Usage::frequency;
      record.usage_value = in_.byte();
      return true;
    case opcode::kEnterpriseLru:
    case opcode::kEnterpriseSlot:
      skip_lengths(1);
      return true;
    case opcode::kMetadataOrSlotImport:
      if (family_ != Family::redis) return false;
      record.metadata_begin = header_size() - 1;
      skip_key_metadata(in_);
      record.metadata_end = header_size();
      return true;
    default:
      return false;
  }
}

void RecordParser::parse_other(std::uint8_t opcode, Record& record, Arena& arena) {
  record.kind = Record::Kind::hint;
  switch (opcode) {
    case opcode::kEnd:
      record.kind = Record::Kind::end;
      break;
    case opcode::kSelectDb:
      record.kind = Record::Kind::select_db;
      record.db = read_length(in_);
      if (!std::in_range<std::int32_t>(record.db)) fail_at(in_, "no server has a database {}", record.db);
      break;
    case opcode::kResize:
      record.kind = Record::Kind::resize;
      skip_lengths(2);
      break;
    case opcode::kSlotInfo:
      skip_lengths(3);
      break;
    case opcode::kMetadataOrSlotImport:
      skip_string(in_);
      for (std::uint64_t ranges = read_length(in_); ranges > 0; --ranges) skip_lengths(2);
      break;
    case opcode::kAux:
      record.kind = Record::Kind::aux;
      record.key = keep_string(arena);
      record.header_size = header_size();
      skip_string(in_);
      break;
    case opcode::kModuleAux:
      record.kind = Record::Kind::module_aux;
      record.key = arena.store(ModuleId{read_length(in_)}.name());
      record.header_size = header_size();
      skip_module_items(in_);
      break;
    case opcode::kLibrary:
      record.kind = Record::Kind::library;
      record.header_size = header_size();
      record.key = keep_string(arena);
      break;
    case opcode::kLibraryRc:
      record.kind = Record::Kind::library;
      record.key = parse_rc_library(arena);
      record.header_size = header_size();
      break;
    default:
      fail_unknown(opcode);
  }
}

// The 7.0 release candidates kept the name and engine apart from the code. 7.0 joins them like this.
PaddedView RecordParser::parse_rc_library(Arena& arena) {
  const std::string_view name = keep_string(arena);
  const std::string_view engine = keep_string(arena);
  if (read_length(in_) != 0) skip_string(in_);
  return arena.store(fmt::format("#!{} name={}\n", engine, name), keep_string(arena));
}

inline PaddedView RecordParser::keep_string(Arena& arena) {
  const StringHeader header = read_string_header(in_);
  if (header.form == StringHeader::Form::plain && in_.is_stable()) [[likely]] {
    return PaddedView(in_.take(header.size), header.size);
  }
  copy_string(in_, header, text_);
  gain_ += text_.size();
  return arena.take(text_);
}

void RecordParser::skip_lengths(std::uint64_t count) {
  for (; count > 0; --count) static_cast<void>(read_length(in_));
}

inline std::uint32_t RecordParser::header_size() const {
  const std::uint64_t size = in_.offset() - record_offset_;
  if (size > UINT32_MAX) [[unlikely]]
    fail_at(in_, "a key and its metadata are above the limit of 4 GiB");
  return static_cast<std::uint32_t>(size);
}

void RecordParser::fail_unknown(std::uint8_t opcode) const {
  throw Error(ErrorKind::unsupported,
              fmt::format("unknown type or opcode {} in a {} dump of RDB version {}: it is damaged, or was "
                          "written by a newer server",
                          opcode, family_ == Family::redis ? "Redis" : "Valkey", version_),
              {.offset = in_.offset() - 1});
}

}  // namespace rdbkit::rdb
