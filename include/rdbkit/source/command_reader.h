#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "rdbkit/command/command_chunker.h"
#include "rdbkit/io/stream_log.h"
#include "rdbkit/resp/command_cutter.h"
#include "rdbkit/source/stream_position.h"

namespace rdbkit::source {

/// Reads the commands of a stream from its log, and tracks its database and its transactions. A large command
/// stays in the log, and is delivered in chunks.
class CommandReader {
 public:
  /// `log` must outlive the reader.
  CommandReader(io::StreamLog& log, const StreamPosition& from)
      : log_(log), begin_offset_(from.offset), offset_(from.offset), skipped_offset_(from.chunk_offset) {
    current_.db = from.db;
  }

  /// Moves to the next command or chunk. Returns false if that is not complete within about `timeout`.
  [[nodiscard]] bool next(std::chrono::milliseconds timeout = {});

  /// Valid until the next call of `next`.
  [[nodiscard]] const command::SourceCommand& current() const { return current_; }
  /// Where the whole command begins, and where the current command or chunk ends.
  [[nodiscard]] std::uint64_t begin_offset() const { return begin_offset_; }
  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  /// Whether more chunks of the current command follow.
  [[nodiscard]] bool is_partial() const { return chunker_ && !chunker_->is_done(); }
  /// Whether the source ran what follows atomically with the current command.
  [[nodiscard]] bool is_in_transaction() const { return is_in_transaction_ || is_partial(); }
  /// Moves `position` behind the current command or chunk.
  void advance(StreamPosition& position) const {
    position.offset = is_partial() ? begin_offset_ : offset_;
    position.chunk_offset = is_partial() ? offset_ : 0;
    position.db = current_.db;
  }

 private:
  [[nodiscard]] bool read_command(std::chrono::milliseconds timeout);
  [[nodiscard]] bool read_large_command(std::chrono::milliseconds timeout);
  [[nodiscard]] bool fill(std::chrono::milliseconds timeout);
  void identify_command();

  io::StreamLog& log_;
  Buffer window_;
  std::size_t consumed_bytes_ = 0;
  command::SourceCommand current_;
  std::string name_;
  std::uint64_t begin_offset_;
  std::uint64_t offset_;
  std::uint64_t skipped_offset_;
  bool is_in_transaction_ = false;
  /// While the end of a large command is searched: how far that has come.
  std::optional<std::uint64_t> scanned_offset_;
  resp::CommandCutter cutter_;
  std::unique_ptr<command::CommandChunker> chunker_;
};

}  // namespace rdbkit::source
