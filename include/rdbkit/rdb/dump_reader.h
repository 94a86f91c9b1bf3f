#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "rdbkit/io/byte_source.h"
#include "rdbkit/io/spool.h"
#include "rdbkit/rdb/record.h"

namespace rdbkit::rdb {

class DumpWindow;
class RecordParser;

inline constexpr std::size_t kHeaderBytes = 9;

/// Whether the first kHeaderBytes of a file are those of a dump.
[[nodiscard]] bool begins_like_dump(std::string_view start);

/// The version that those bytes state, if they do.
[[nodiscard]] std::optional<int> version_in(std::string_view start);

/// What the end of a dump showed.
struct Ending {
  bool lacks_checksum = false;
  bool has_trailing_bytes = false;  ///< after a verified checksum; servers ignore them too
  bool commands_follow = false;     ///< and were left unread
};

/// Reads a dump of RDB version 1-14 or Valkey's 80, finds its records and verifies its checksum.
/// It steps over values without decoding them. Its errors carry the name, offset, database and key.
class DumpReader {
 public:
  /// `source` and `spool` must outlive the reader and its records. A big value goes to the spool only if
  /// the source cannot be read again.
  DumpReader(io::ByteSource& source, DumpInfo info, io::Spool& spool);
  ~DumpReader();

  /// Finds the end of one command, and sets all of its record but `stored`.
  using CommandParser = std::function<void(io::Cursor& in, Record& record, Arena& arena)>;
  enum class Commands : std::uint8_t {
    all,
    unless_dump,  ///< reading ends with the dump, if there is one
    none,         ///< the same, and there must be one
  };
  /// Lets the source be an AOF: commands, with or without a dump before them. Call it before `read`.
  void read_commands(CommandParser parser, Commands wanted) {
    command_parser_ = std::move(parser);
    wanted_ = wanted;
  }

  /// Replaces the content of `records` by the next ones: about limits::kBatchBytes of them, fewer if the
  /// input goes idle, or one big one. The record of Kind::end is returned only
  /// once the checksum is verified. Requires `!ending()`.
  void read(Records& records);

  /// Set once the last records have been read.
  [[nodiscard]] const std::optional<Ending>& ending() const { return ending_; }
  /// The offset and the database after the last record read.
  [[nodiscard]] std::uint64_t offset() const;
  [[nodiscard]] std::uint64_t db() const { return db_.value_or(0); }

 private:
  void open();
  void end_dump(Records& records);
  void read_small(Records& records);
  void read_big(Records& records);
  std::uint64_t parse(Record& record, Arena& arena, BigRecord* big);
  void select_default_db(Records& records);
  void note(const Record& record);

  io::ByteSource& source_;
  io::Spool& spool_;
  std::shared_ptr<const DumpInfo> info_;
  std::unique_ptr<DumpWindow> window_;
  std::unique_ptr<RecordParser> parser_;
  std::optional<std::uint64_t> db_;
  TableSizes tables_;
  CommandParser command_parser_;
  Commands wanted_ = Commands::all;
  bool is_aof_base_ = false;
  /// Set while commands are read: how the dump before them ended.
  std::optional<Ending> before_commands_;
  bool next_is_big_ = false;
  std::optional<Ending> ending_;
};

}  // namespace rdbkit::rdb
