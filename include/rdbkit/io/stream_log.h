#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "rdbkit/io/spool.h"

namespace rdbkit::io {

/// An endless stream of bytes, which one thread appends and another reads by offset, as often as it likes.
/// The writer never waits: what does not fit in memory goes to the spool.
class StreamLog final : public RandomAccess {
 public:
  /// What becomes of bytes that are released.
  enum class Released : std::uint8_t { linger, go };

  /// `spool` must outlive the log.
  StreamLog(std::size_t memory_bytes, Spool& spool, Released released = Released::linger)
      : memory_bytes_(memory_bytes), spool_(spool), keeps_released_(released == Released::linger) {}

  /// Makes the file for a segment that begins at an offset.
  using FileFactory = std::function<std::shared_ptr<SpillFile>(std::uint64_t)>;
  /// From now on, every byte goes straight to such a file. Call it before the first `append`.
  void write_through(FileFactory create_file) { create_file_ = std::move(create_file); }
  /// Appends the bytes of `file`, which begin at `begin`: the end of the log, unless that is empty.
  void adopt(std::uint64_t begin, std::shared_ptr<SpillFile> file);
  /// The next byte goes to a new segment.
  void end_segment();

  /// Discards all bytes, and sets the offset of the next one.
  void start_at(std::uint64_t offset);
  void append(std::string_view bytes);
  /// Nothing more will come. `read` throws `failure`, if there is one, once it has nothing else to give.
  void close(std::exception_ptr failure = nullptr);

  /// Up to `size` bytes from `offset`; 0 if none come within `timeout`.
  [[nodiscard]] std::size_t read(std::uint64_t offset, char* to, std::size_t size,
                                 std::chrono::milliseconds timeout) const;
  /// Requires that the log holds these bytes.
  void read_at(std::uint64_t offset, char* to, std::size_t size) const override;
  /// Whether the log has reached `end` or is closed, after waiting up to `timeout`. Throws its failure at
  /// once.
  [[nodiscard]] bool wait_for(std::uint64_t end, std::chrono::milliseconds timeout);

  /// The bytes before `offset` may go. Some may linger for a while, in case they are needed after all.
  void release(std::uint64_t offset);

  [[nodiscard]] std::uint64_t end() const;
  [[nodiscard]] bool holds(std::uint64_t offset) const;
  [[nodiscard]] bool has_unreleased_bytes() const;

 private:
  struct Segment {
    std::uint64_t begin;
    std::uint64_t end;
    Buffer memory;
    std::shared_ptr<SpillFile> file;
  };

  void drop_released(std::size_t wanted_bytes);
  [[nodiscard]] std::uint64_t file_bytes() const;

  std::size_t memory_bytes_;
  Spool& spool_;
  bool keeps_released_;
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  FileFactory create_file_;
  bool is_segment_ended_ = false;
  std::deque<Segment> segments_;
  std::size_t held_bytes_ = 0;
  std::uint64_t end_ = 0;
  std::uint64_t released_ = 0;
  bool is_closed_ = false;
  std::exception_ptr failure_;
};

}  // namespace rdbkit::io
