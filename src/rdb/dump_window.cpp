#include "dump_window.h"

#include "rdbkit/base/crc64.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"

namespace rdbkit::rdb {
namespace {

// Small enough to be parsed while it is still in the nearest caches, and to leave little to carry over.
constexpr std::size_t kReadBytes = 64 * limits::kKiB;
constexpr std::size_t kBatchCapacity = limits::kBatchBytes + limits::kBigValueBytes + 2 * kReadBytes;

}  // namespace

DumpWindow::DumpWindow(io::ByteSource& source) : source_(source) {
  if (const auto seekable = source.seekable()) source_size_ = seekable->size;
  set_window(own_.view(), 0, false);
}

void DumpWindow::fill(Buffer& bytes) {
  spill_ = nullptr;
  move_to(bytes, kBatchCapacity);
}

void DumpWindow::slide(io::SpillFile* spill) {
  if (bytes_ != &own_) move_to(own_, kReadBytes);
  spill_ = spill;
  if (spill_ != nullptr) spill_->append(unread());
}

void DumpWindow::move_to(Buffer& bytes, std::size_t capacity) {
  static_cast<void>(checksum());
  bytes.clear();
  static_cast<void>(bytes.reserve(capacity));
  bytes.append(unread());
  bytes_ = &bytes;
  set_window({bytes.reserve(1) - bytes.size(), bytes.size()}, offset(), &bytes != &own_);
}

void DumpWindow::rewind_record() {
  const std::uint64_t size = offset() - record_offset_;
  set_window({unread().data() - size, size + buffered()}, record_offset_, true);
}

std::uint64_t DumpWindow::checksum() {
  const std::uint64_t size = offset() - checksum_offset_;
  checksum_ = crc64(checksum_, {unread().data() - size, size});
  checksum_offset_ += size;
  return checksum_;
}

std::string_view DumpWindow::look_ahead(std::size_t size) {
  while (buffered() < size && read_more()) {
  }
  return unread().substr(0, size);
}

void DumpWindow::refill(std::size_t size) {
  expect(size);
  if (is_stable() && offset() - record_offset_ + size > limits::kBigValueBytes) {
    throw Interruption{.record_is_big = true};
  }
  while (buffered() < size) {
    if (is_stable() && may_yield_ && source_.is_idle()) throw Interruption{.record_is_big = false};
    if (!read_more()) fail_truncated(offset() + buffered());
  }
}

bool DumpWindow::read_more() {
  const std::size_t kept = buffered();
  if (!is_stable()) {
    static_cast<void>(checksum());
    own_.drop_front(own_.size() - kept);
  }
  char* const to = bytes_->reserve(kReadBytes);
  set_window({to - kept, kept}, offset(), is_stable());
  const std::size_t size = source_.read(to, kReadBytes);
  bytes_->commit(to + size);
  set_window({to - kept, kept + size}, offset(), is_stable());
  if (spill_ != nullptr) spill_->append({to, size});
  return size > 0;
}

void DumpWindow::expect(std::uint64_t size) const {
  if (source_size_ && size > *source_size_ - offset()) fail_truncated(*source_size_);
  if (is_stable() && size > limits::kBigValueBytes) throw Interruption{.record_is_big = true};
}

void DumpWindow::fail_truncated(std::uint64_t end) {
  throw Error(ErrorKind::truncated, "the dump ends too soon: it is truncated or damaged", {.offset = end});
}

}  // namespace rdbkit::rdb
