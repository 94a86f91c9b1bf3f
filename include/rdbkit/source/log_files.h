#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/io/spool.h"
#include "rdbkit/source/stream_position.h"

namespace rdbkit::source {

/// The files of one shard's received commands, which let a job resume beyond the source's backlog. Each holds
/// a part of the stream as it arrived, and is named `v1.BOOT_ID.REPLID.OFFSET`. They are not synced to disk,
/// so those of an earlier boot are deleted unread.
class LogFiles {
 public:
  struct Segment {
    std::string replid;
    std::uint64_t begin = 0;
    std::shared_ptr<io::SpillFile> file;
  };

  /// `spool` must outlive it, and it must outlive its segments.
  LogFiles(std::string directory, io::Spool& spool);
  ~LogFiles();

  /// The contiguous segments that continue the stream from `from`. All other files are deleted.
  [[nodiscard]] std::vector<Segment> open_segments(const std::optional<StreamPosition>& from);
  [[nodiscard]] std::shared_ptr<io::SpillFile> create_segment(const std::string& replid, std::uint64_t begin);
  /// A segment's file is deleted with its last reference, unless this was called.
  void keep_segments() { keeps_segments_ = true; }

 private:
  [[nodiscard]] std::shared_ptr<io::SpillFile> own_file(std::unique_ptr<io::SpillFile> file,
                                                        const std::string& path);

  std::string directory_;
  io::Spool& spool_;
  std::string name_prefix_;
  std::atomic<bool> keeps_segments_ = false;
};

}  // namespace rdbkit::source
