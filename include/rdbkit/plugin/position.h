#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/io/file.h"
#include "rdbkit/source/stream_position.h"

namespace rdbkit::plugin {

/// Where to resume a source's events. As text it is one of:
///
///   start                      from the beginning, with a new snapshot
///   REPLID:OFFSET:DB[,...]     in the stream of each shard
///   file:SIZE:COUNT            in files of that size
struct Position {
  static constexpr std::string_view kStart = "start";

  std::vector<source::StreamPosition> streams;
  std::uint64_t file_bytes = 0;
  /// One above the rank of the last record that is done; 0 for none.
  std::uint64_t file_rank = 0;

  /// nullopt if it is none of those.
  [[nodiscard]] static std::optional<Position> parse(std::string_view text);
  void write_to(std::string& text) const;
  [[nodiscard]] bool is_start() const { return streams.empty() && file_rank == 0; }
};

/// Keeps the last confirmed position in a file, which is replaced whole. Thread-safe.
class CheckpointFile {
 public:
  /// Locks the file for this process. `rules_hash` identifies the job's filters and renames. Throws an Error
  /// for a file that is no checkpoint, cannot be written, is locked, or was written with other filters.
  CheckpointFile(std::string path, std::string rules_hash);
  CheckpointFile(const CheckpointFile&) = delete;
  CheckpointFile& operator=(const CheckpointFile&) = delete;
  ~CheckpointFile() = default;

  /// As it was found.
  [[nodiscard]] const std::optional<std::string>& found() const { return found_; }
  /// Writes it now, unless the file was written a moment ago; then `save` does.
  void set(std::string position);
  void save();

 private:
  std::string path_;
  std::string rules_hash_;
  io::File lock_;
  std::optional<std::string> found_;
  std::mutex mutex_;
  std::optional<std::string> unsaved_;
  std::chrono::steady_clock::time_point saved_at_;
};

}  // namespace rdbkit::plugin
