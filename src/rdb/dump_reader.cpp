#include "rdbkit/rdb/dump_reader.h"

#include "dump_window.h"
#include "envelope.h"
#include "record_parser.h"

namespace rdbkit::rdb {
namespace {

bool needs_db(const Record& record) {
  return record.kind == Record::Kind::key || record.kind == Record::Kind::command;
}

}  // namespace

DumpReader::DumpReader(io::ByteSource& source, DumpInfo info, io::Spool& spool)
    : source_(source),
      spool_(spool),
      info_(std::make_shared<DumpInfo>(std::move(info))),
      window_(std::make_unique<DumpWindow>(source)) {}

DumpReader::~DumpReader() = default;

std::uint64_t DumpReader::offset() const { return window_->offset(); }

void DumpReader::read(Records& records) {
  records.list.clear();
  records.big.reset();
  records.arena.clear();
  records.tables = tables_;
  try {
    if (!parser_ && !before_commands_) open();
    if (!next_is_big_) read_small(records);
    if (records.list.empty() && !ending_) read_big(records);
    if (!records.list.empty() && records.list.back().kind == Record::Kind::end) end_dump(records);
  } catch (Error& error) {
    error.locate({.source = info_->name, .offset = offset()});
    throw;
  }
  records.source = info_;
}

void DumpReader::open() {
  if (command_parser_ && begins_commands(window_->look_ahead(kHeaderBytes))) {
    if (wanted_ == Commands::none)
      fail(ErrorKind::unsupported, "this AOF has no base for --base-only to read: it holds only commands");
    before_commands_.emplace();
    return;
  }
  DumpInfo info = *info_;
  read_header(*window_, info);
  const auto file = source_.seekable();
  info.known_to_have_checksum = file && ends_with_checksum(*file, info.version);
  parser_ = std::make_unique<RecordParser>(*window_, info.family, info.version);
  info_ = std::make_shared<DumpInfo>(std::move(info));
}

void DumpReader::end_dump(Records& records) {
  std::string trailer;
  Ending ending = read_ending(*window_, info_->version, is_aof_base_, trailer);
  records.list.back().key = records.arena.store(trailer);
  if (!ending.commands_follow || wanted_ != Commands::all) {
    ending_ = ending;
    return;
  }
  if (!command_parser_) fail(ErrorKind::unsupported, "commands follow the dump");
  ending.commands_follow = false;
  before_commands_ = ending;
  db_.reset();
}

inline std::uint64_t DumpReader::parse(Record& record, Arena& arena, BigRecord* big) {
  record.db = db();
  try {
    if (!before_commands_) [[likely]]
      return parser_->parse(record, arena, big);
    command_parser_(*window_, record, arena);
    return 0;
  } catch (Error& error) {
    if (before_commands_ && error.kind() == ErrorKind::truncated) {
      throw Error(error.kind(), "the AOF is truncated inside a command; redis-check-aof --fix cuts that off",
                  {.offset = error.offset()});
    }
    if (record.kind == Record::Kind::key && record.header_size > 0) {
      error.locate({.db = record.db, .key = record.key});
    }
    throw;
  }
}

void DumpReader::read_small(Records& records) {
  DumpWindow& window = *window_;
  std::vector<Record>& list = records.list;
  window.fill(records.bytes);
  try {
    for (std::uint64_t batch_size = 0;
         batch_size < limits::kBatchBytes && list.size() < limits::kBatchRecords;) {
      if (before_commands_ && window.look_ahead(1).empty()) {
        ending_ = before_commands_;
        break;
      }
      window.start_record(!list.empty());
      Record& record = list.emplace_back();
      const std::uint64_t gain = parse(record, records.arena, nullptr);
      record.stored = window.record_bytes();
      const std::uint64_t size = record.stored.size() + gain;
      if (size > limits::kBigValueBytes) throw DumpWindow::Interruption{.record_is_big = true};
      batch_size += size;
      if (!needs_db(record)) {
        note(record);
        if (record.kind == Record::Kind::end) break;
        // Its bytes are RESP, which must not be taken for a dump's.
        if (before_commands_) record.stored = record.stored.between(offset(), offset());
      } else if (!db_) {
        select_default_db(records);
      } else if (record.kind == Record::Kind::key) {
        parser_->parse_short_records(record.db, list, batch_size);
      }
    }
  } catch (const DumpWindow::Interruption& interruption) {
    list.pop_back();
    window.rewind_record();
    next_is_big_ = interruption.record_is_big;
    if (next_is_big_) select_default_db(records);
  }
  window.slide();
}

void DumpReader::read_big(Records& records) {
  next_is_big_ = false;
  records.big = std::make_shared<BigRecord>();
  BigRecord& big = *records.big;
  const std::uint64_t begin = offset();
  if (const auto seekable = source_.seekable()) {
    big.file = seekable->file;
  } else {
    const std::shared_ptr<io::SpillFile> spill = spool_.create(io::Spool::Use::passing, begin);
    big.file = spill;
    window_->slide(spill.get());
  }
  Record& record = records.list.emplace_back();
  parse(record, big.arena, &big);
  window_->slide();
  record.stored = io::ByteRange(*big.file, begin, offset() - begin);
  note(record);
}

// Keys and commands before any database marker belong to database 0. Outputs are told so, as another dump may
// precede.
void DumpReader::select_default_db(Records& records) {
  if (db_) return;
  db_ = 0;
  Record marker;
  marker.kind = Record::Kind::select_db;
  std::vector<Record>& list = records.list;
  list.insert(list.empty() || !needs_db(list.back()) ? list.end() : list.end() - 1, marker);
}

void DumpReader::note(const Record& record) {
  if (record.kind == Record::Kind::select_db) db_ = record.db;
  tables_ = table_sizes_after(record).value_or(tables_);
  if (record.kind != Record::Kind::aux) return;
  const bool is_time = record.key == "ctime";
  const bool is_aof_flag = record.key == "aof-preamble" || record.key == "aof-base";
  const bool is_stream_db = record.key == "repl-stream-db";
  if (!is_time && !is_aof_flag && !is_stream_db && record.key != "redis-ver" && record.key != "valkey-ver")
    return;

  const std::string value = aux_value(record);
  DumpInfo info = *info_;
  if (is_aof_flag) {
    is_aof_base_ = value == "1";
    const auto file = source_.seekable();
    // Only the end of a pipe would tell for sure.
    if (is_aof_base_ && command_parser_ && wanted_ == Commands::all && (!file || ends_with_command(*file)))
      info.commands_follow = true;
  } else if (is_stream_db) {
    info.stream_db = parse_number<std::uint64_t>(value).value_or(0);
  } else if (!is_time) {
    if (info.server_product == "valkey") return;
    info.server_product = record.key.substr(0, record.key.find('-'));
    info.server_version = value;
  } else if (const auto seconds = parse_number<std::uint32_t>(value)) {
    info.created_at_ms = std::int64_t{*seconds} * 1000;
  }
  info_ = std::make_shared<DumpInfo>(std::move(info));
}

}  // namespace rdbkit::rdb
