#include "rdbkit/io/stream_log.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "rdbkit/base/limits.h"

namespace rdbkit::io {

void StreamLog::start_at(std::uint64_t offset) {
  const std::lock_guard lock(mutex_);
  segments_.clear();
  held_bytes_ = 0;
  end_ = released_ = offset;
}

void StreamLog::adopt(std::uint64_t begin, std::shared_ptr<SpillFile> file) {
  const std::lock_guard lock(mutex_);
  end_ = file->end();
  segments_.push_back({begin, end_, {}, std::move(file)});
  is_segment_ended_ = true;
}

void StreamLog::end_segment() {
  const std::lock_guard lock(mutex_);
  is_segment_ended_ = true;
}

// Files grow with the backlog, so that they stay few and are still freed as the reader goes on.
std::uint64_t StreamLog::file_bytes() const {
  return std::min(std::max<std::uint64_t>(8 * limits::kMiB, (end_ - released_) / 8), spool_.max_bytes() / 16);
}

void StreamLog::drop_released(std::size_t wanted_bytes) {
  while (!segments_.empty() && segments_.front().end <= released_) {
    const Segment& first = segments_.front();
    const bool is_spare = !keeps_released_ || held_bytes_ + wanted_bytes > memory_bytes_ ||
                          released_ - first.end > (first.file ? file_bytes() : memory_bytes_);
    if (!is_spare || (first.file && segments_.size() == 1 && !is_closed_)) return;
    held_bytes_ -= first.memory.size();
    segments_.pop_front();
  }
}

void StreamLog::append(std::string_view bytes) {
  if (bytes.empty()) return;
  std::unique_lock lock(mutex_);
  drop_released(bytes.size());
  const bool fits = !create_file_ && held_bytes_ + bytes.size() <= memory_bytes_;
  const std::uint64_t limit = fits ? limits::kBatchBytes / 4 : file_bytes();
  if (std::exchange(is_segment_ended_, false) || segments_.empty() ||
      (segments_.back().file == nullptr) != fits || segments_.back().end - segments_.back().begin >= limit) {
    std::shared_ptr<SpillFile> file;
    if (!fits) file = create_file_ ? create_file_(end_) : spool_.create(Spool::Use::lasting, end_);
    segments_.push_back({end_, end_, {}, std::move(file)});
  }
  if (fits) {
    segments_.back().memory.append(bytes);
    held_bytes_ += bytes.size();
  } else {
    // The last segment stays if it is a file.
    SpillFile& file = *segments_.back().file;
    lock.unlock();
    file.append(bytes);
    lock.lock();
  }
  segments_.back().end = end_ += bytes.size();
  changed_.notify_all();
}

void StreamLog::close(std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  failure_ = std::move(failure);
  changed_.notify_all();
}

std::size_t StreamLog::read(std::uint64_t offset, char* to, std::size_t size,
                            std::chrono::milliseconds timeout) const {
  std::unique_lock lock(mutex_);
  if (offset >= end_ && timeout.count() > 0)
    changed_.wait_for(lock, timeout, [&] { return offset < end_ || is_closed_; });
  if (offset >= end_ && failure_ && timeout.count() > 0) std::rethrow_exception(failure_);
  if (offset >= end_) return 0;
  const Segment& segment = *std::ranges::upper_bound(segments_, offset, {}, &Segment::end);
  if (offset < segment.begin) throw std::logic_error("a released part of the stream was read");
  size = std::min<std::uint64_t>(size, segment.end - offset);
  if (!segment.file) return segment.memory.view().copy(to, size, offset - segment.begin);
  const std::shared_ptr<SpillFile> file = segment.file;
  lock.unlock();
  file->read_at(offset, to, size);
  return size;
}

void StreamLog::read_at(std::uint64_t offset, char* to, std::size_t size) const {
  for (std::size_t done = 0; done < size;) {
    const std::size_t step = read(offset + done, to + done, size - done, {});
    if (step == 0) throw std::logic_error("bytes beyond the end of the stream were read");
    done += step;
  }
}

bool StreamLog::has_unreleased_bytes() const {
  const std::lock_guard lock(mutex_);
  return released_ < end_;
}

bool StreamLog::wait_for(std::uint64_t end, std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  const bool has_come = changed_.wait_for(lock, timeout, [&] { return end <= end_ || is_closed_; });
  if (failure_) std::rethrow_exception(failure_);
  return has_come;
}

void StreamLog::release(std::uint64_t offset) {
  const std::lock_guard lock(mutex_);
  released_ = std::min(offset, end_);
  drop_released(0);
}

std::uint64_t StreamLog::end() const {
  const std::lock_guard lock(mutex_);
  return end_;
}

bool StreamLog::holds(std::uint64_t offset) const {
  const std::lock_guard lock(mutex_);
  return offset <= end_ && offset >= (segments_.empty() ? end_ : segments_.front().begin);
}

}  // namespace rdbkit::io
