#include "rdbkit/base/buffer.h"

#include <cstdlib>
#include <new>
#include <utility>

#include "rdbkit/base/limits.h"

namespace rdbkit {
namespace {

constexpr std::size_t kBlockBytes = 64 * limits::kKiB;

}  // namespace

Buffer::Buffer(Buffer&& other) noexcept { *this = std::move(other); }

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  std::swap(begin_, other.begin_);
  std::swap(end_, other.end_);
  std::swap(limit_, other.limit_);
  return *this;
}

Buffer::~Buffer() { std::free(begin_); }

void Buffer::make_room(std::size_t size) {
  const std::size_t used = this->size();
  const std::size_t capacity = std::max({used + size, used + used / 2, std::size_t{256}});
  // realloc moves a large block by remapping it, so growth never holds two copies.
  auto* grown = static_cast<char*>(std::realloc(begin_, capacity + kPadding));
  if (grown == nullptr) throw std::bad_alloc();
  begin_ = grown;
  end_ = grown + used;
  limit_ = grown + capacity;
}

void Buffer::append_in_steps(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view step = bytes.substr(0, kBlockBytes);
    commit(put(reserve(step.size()), step));
    bytes.remove_prefix(step.size());
  }
}

void Buffer::drop_front(std::size_t size) {
  if (size == 0) return;
  std::memmove(begin_, begin_ + size, this->size() - size);
  end_ -= size;
}

void Outlet::flush() {
  if (!empty()) drain_(view());
  clear();
  split_ = false;
}

void Outlet::make_room(std::size_t size) {
  if (this->size() > kHeldBack && this->size() + size > capacity_) {
    const std::size_t drained = this->size() - kHeldBack;
    drain_(view().slice(0, drained));
    drop_front(drained);
    split_ = true;
  }
  if (size > room()) Buffer::make_room(std::max(size, capacity_ - std::min(capacity_, this->size())));
}

PaddedView Arena::store(std::string_view first, std::string_view second) {
  const std::size_t size = first.size() + second.size();
  if (blocks_.empty() || blocks_.back().room() < size) {
    static_cast<void>(blocks_.emplace_back().reserve(std::max(size, kBlockBytes)));
  }
  Buffer& block = blocks_.back();
  block.append(first);
  block.append(second);
  return block.view().slice(block.size() - size, size);
}

PaddedView Arena::take(Buffer& bytes) {
  if (bytes.size() < kBlockBytes) return store(bytes.view());
  return blocks_.emplace_back(std::move(bytes)).view();
}

// One block is kept, for those who clear it after every record.
void Arena::clear() {
  const bool keeps_first =
      !blocks_.empty() && blocks_.front().size() + blocks_.front().room() < 2 * kBlockBytes;
  blocks_.resize(keeps_first ? 1 : 0);
  if (keeps_first) blocks_.front().clear();
}

}  // namespace rdbkit
