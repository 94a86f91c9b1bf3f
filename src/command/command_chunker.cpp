#include "rdbkit/command/command_chunker.h"

#include <algorithm>

#include "rdbkit/base/text.h"
#include "rdbkit/resp/reader.h"

namespace rdbkit::command {

CommandChunker::CommandChunker(const io::ByteRange& stored)
    : stored_(stored), in_(stored, window_), remaining_count_(resp::read_size(in_, '*')) {}

void CommandChunker::read_argument(resp::Command& command, Arena& arena) {
  constexpr std::size_t kMaxLoadedBytes = 8 * limits::kMiB;
  const std::uint64_t size = resp::read_size(in_, '$');
  if (size <= limits::kLongStringBytes && loaded_bytes_ < kMaxLoadedBytes) {
    command.append(arena.store({in_.take(size), size}));
    loaded_bytes_ += size;
  } else {
    in_.skip(size);
    command.append(stored_.between(in_.offset() - size, in_.offset()));
  }
  resp::read_bulk_end(in_);
  --remaining_count_;
}

void CommandChunker::read_head() {
  read_argument(head_, head_arena_);
  info_ = &find_command(head_.word(0));
  while (head_.size() < info_->first_item && !is_done()) read_argument(head_, head_arena_);
  // ZADD's options precede its items. Each has two letters, apart from INCR, which allows only one item.
  constexpr std::string_view kOptionHeader = "$2\r\n";
  while (info_->name == "zadd" && remaining_count_ > 2) {
    const std::string next = lower_case({in_.peek(kOptionHeader.size() + 2), kOptionHeader.size() + 2});
    if (!next.starts_with(kOptionHeader) || !std::string_view("nx xx gt lt ch").contains(next.substr(4)))
      break;
    read_argument(head_, head_arena_);
  }
}

void CommandChunker::read_chunk(SourceCommand& chunk) {
  // Well below the lowest limits that a server can have.
  constexpr std::uint64_t kChunkBytes = 128 * limits::kKiB;
  if (info_ == nullptr) read_head();
  item_arena_.clear();
  loaded_bytes_ = 0;
  chunk.command = head_;
  chunk.info = info_;
  const bool can_split = info_->item_size > 0 && stored_.size() > kMaxWholeBytes;
  const std::uint64_t end = can_split ? in_.offset() + kChunkBytes : UINT64_MAX;
  while (!is_done() && in_.offset() < end && chunk.command.size() < kMaxArgumentCount) {
    for (int left = std::max<int>(info_->item_size, 1); left > 0 && !is_done(); --left)
      read_argument(chunk.command, item_arena_);
  }
  chunk.is_truncated = !can_split && !is_done();
  if (chunk.is_truncated) remaining_count_ = 0;
}

void for_each_chunk(const io::ByteRange& stored, std::uint64_t db,
                    const std::function<void(const SourceCommand&, bool)>& handler) {
  SourceCommand chunk = {.command = {}, .db = db};
  if (stored.in_memory() && stored.size() <= CommandChunker::kMaxWholeBytes &&
      chunk.command.parse(stored.view())) {
    chunk.info = &find_command(chunk.command.word(0));
    return handler(chunk, true);
  }
  for (CommandChunker chunker(stored); !chunker.is_done();) {
    chunker.read_chunk(chunk);
    handler(chunk, chunker.is_done());
  }
}

}  // namespace rdbkit::command
