#include "rdbkit/source/command_reader.h"

#include <algorithm>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::source {

using command::CommandChunker;

bool CommandReader::next(std::chrono::milliseconds timeout) {
  try {
    if (!is_partial() && !read_command(timeout)) return false;
    while (chunker_) {
      chunker_->read_chunk(current_);
      offset_ = chunker_->offset();
      if (offset_ > skipped_offset_) break;
    }
  } catch (Error& error) {
    if (error.kind() == ErrorKind::corrupt)
      error.locate({.source = "the replication stream", .offset = offset_});
    throw;
  }
  return true;
}

bool CommandReader::read_command(std::chrono::milliseconds timeout) {
  if (chunker_) chunker_.reset();
  while (!scanned_offset_) {
    // A command is large or not whatever has arrived, so that its chunks are always the same.
    const std::size_t size = std::min(window_.size() - consumed_bytes_, CommandChunker::kMaxWholeBytes);
    if (current_.command.parse(window_.view().slice(consumed_bytes_, size), offset_)) [[likely]] {
      identify_command();
      begin_offset_ = offset_;
      consumed_bytes_ += current_.command.stored().size();
      offset_ += current_.command.stored().size();
      return true;
    }
    if (size == CommandChunker::kMaxWholeBytes) scanned_offset_ = offset_;
    if (!scanned_offset_ && !fill(timeout)) return false;
  }
  return read_large_command(timeout);
}

bool CommandReader::read_large_command(std::chrono::milliseconds timeout) {
  window_.clear();
  consumed_bytes_ = 0;
  char* const bytes = window_.reserve(limits::kBatchBytes);
  std::uint64_t end = scanned_offset_.value_or(offset_);
  do {
    const std::size_t size = log_.read(end, bytes, limits::kBatchBytes, timeout);
    if (size == 0) return false;
    scanned_offset_ = end += cutter_.take({bytes, size});
  } while (!cutter_.is_between_commands());
  scanned_offset_.reset();
  begin_offset_ = offset_;
  chunker_ = std::make_unique<CommandChunker>(io::ByteRange(log_, offset_, end - offset_));
  return true;
}

bool CommandReader::fill(std::chrono::milliseconds timeout) {
  window_.drop_front(consumed_bytes_);
  consumed_bytes_ = 0;
  char* const to = window_.reserve(limits::kBatchBytes);
  const std::size_t size = log_.read(offset_ + window_.size(), to, limits::kBatchBytes, timeout);
  window_.commit(to + size);
  return size > 0;
}

void CommandReader::identify_command() {
  const std::string_view name = current_.command.view(0);
  name_.resize(name.size());
  std::ranges::transform(name, name_.begin(), [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 'a' - 'A') : letter;
  });
  const command::CommandInfo& info = command::find_command(name_);
  current_.info = &info;
  current_.is_truncated = false;
  if (info.kind == command::CommandKind::transaction) is_in_transaction_ = info.name == "multi";
  if (info.kind != command::CommandKind::control || info.name != "select") return;
  const auto db = parse_number<std::uint32_t>(current_.command.view(1));
  if (!db) fail(ErrorKind::corrupt, "SELECT names no database");
  current_.db = *db;
}

}  // namespace rdbkit::source
