#pragma once

#include <cstdint>

#include "rdbkit/base/limits.h"
#include "rdbkit/command/command_table.h"
#include "rdbkit/io/cursor.h"

namespace rdbkit::command {

/// A command as a source delivers it.
struct SourceCommand {
  resp::Command command;
  const CommandInfo* info = nullptr;
  std::uint64_t db = 0;
  /// Whether arguments beyond CommandChunker::kMaxArgumentCount were omitted.
  bool is_truncated = false;
};

/// Reads one stored command of any size in bounded memory. A long list of items, as in RPUSH or DEL, becomes
/// several commands with the same total effect, and large arguments stay where they are stored. The chunks
/// depend on the command alone, so that a job can resume between two of them.
class CommandChunker {
 public:
  /// A command up to this size is never split.
  static constexpr std::size_t kMaxWholeBytes = limits::kMiB;
  /// For a command that cannot be split.
  static constexpr std::size_t kMaxArgumentCount = 1 << 18;

  /// `stored` is one complete command, and must outlive the chunker.
  explicit CommandChunker(const io::ByteRange& stored);

  /// Sets all of `chunk` but its `db`; it is valid until the next call. Requires `!is_done()`.
  void read_chunk(SourceCommand& chunk);
  [[nodiscard]] bool is_done() const { return remaining_count_ == 0; }
  /// Where the last chunk ends in the source.
  [[nodiscard]] std::uint64_t offset() const { return is_done() ? stored_.end() : in_.offset(); }

 private:
  void read_argument(resp::Command& command, Arena& arena);
  void read_head();

  io::ByteRange stored_;
  Buffer window_;
  io::RangeCursor in_;
  std::uint64_t remaining_count_;
  const CommandInfo* info_ = nullptr;
  /// The arguments that begin every chunk.
  resp::Command head_;
  Arena head_arena_;
  Arena item_arena_;
  std::size_t loaded_bytes_ = 0;
};

/// Calls `handler` for each chunk of a command, with whether that is its last.
void for_each_chunk(const io::ByteRange& stored, std::uint64_t db,
                    const std::function<void(const SourceCommand&, bool is_last)>& handler);

}  // namespace rdbkit::command
