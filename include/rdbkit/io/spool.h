#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "rdbkit/base/stop.h"
#include "rdbkit/io/byte_range.h"
#include "rdbkit/io/file.h"

namespace rdbkit::io {

class SpillFile;

/// The folder where a job keeps what does not fit in memory, and the cap on its size.
/// Its files have no name and only the user can read them, so they go with the process. Thread-safe.
class Spool {
 public:
  static constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max();

  /// Touches `folder` only once a file is needed. `stop` must outlive the spool, and the spool its files.
  /// `is_disk_limit` says that `max_bytes` is half of the disk's free space, and not from --spool-max.
  Spool(std::string folder, std::uint64_t max_bytes, const Stop& stop, bool is_disk_limit = false)
      : folder_(std::move(folder)), max_bytes_(max_bytes), stop_(stop), is_disk_limit_(is_disk_limit) {}

  enum class Use : std::uint8_t {
    passing,  ///< released as the job goes on, so that a later passing file can wait for its space
    lasting,  ///< kept until the job ends
    named,    ///< kept after that
  };
  /// An empty file, whose first byte will have the offset `base`.
  [[nodiscard]] std::unique_ptr<SpillFile> create(Use use, std::uint64_t base = 0);
  /// A file that outlives the job, in place of any other at `path`.
  [[nodiscard]] std::unique_ptr<SpillFile> create_named(const std::string& path, std::uint64_t base = 0);
  /// The file that an earlier job left at `path`, for reading.
  [[nodiscard]] std::unique_ptr<SpillFile> open_named(const std::string& path, std::uint64_t base);

  [[nodiscard]] const std::string& directory() const { return folder_; }
  [[nodiscard]] std::uint64_t max_bytes() const { return max_bytes_; }

 private:
  friend class SpillFile;

  [[nodiscard]] File open_file();
  void claim(const SpillFile& file, std::uint64_t size);
  void release(SpillFile& file);

  std::string folder_;
  std::uint64_t max_bytes_;
  const Stop& stop_;
  bool is_disk_limit_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::uint64_t passing_bytes_ = 0;
  std::uint64_t lasting_bytes_ = 0;
  std::vector<File> idle_;
};

/// A file of a Spool: appended to by one thread, then read by any.
class SpillFile final : public RandomAccess {
 public:
  SpillFile(Spool& spool, File file, Spool::Use use, std::uint64_t base)
      : spool_(spool), file_(std::move(file)), use_(use), base_(base) {}
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile() override { spool_.release(*this); }

  /// Throws an Error if the disk is full or the spool's cap would be passed.
  void append(std::string_view bytes);
  void read_at(std::uint64_t offset, char* to, std::size_t size) const override {
    file_.read_at(offset - base_, to, size);
  }
  /// The offset after the last byte.
  [[nodiscard]] std::uint64_t end() const { return base_ + size_; }

 private:
  friend class Spool;

  Spool& spool_;
  File file_;
  Spool::Use use_;
  std::uint64_t base_;
  std::atomic<std::uint64_t> size_ = 0;
};

}  // namespace rdbkit::io
