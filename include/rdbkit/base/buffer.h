#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <vector>

#include "rdbkit/base/bytes.h"

namespace rdbkit {

/// A growing run of bytes, padded at its end and never zeroed. Views of it last until it grows.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::string_view bytes) { append(bytes); }
  Buffer(Buffer&& other) noexcept;
  Buffer& operator=(Buffer&& other) noexcept;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer();

  /// Room for `size` (above 0) more bytes, and kPadding of slack. Write there, then `commit` the end.
  [[nodiscard]] char* reserve(std::size_t size) {
    if (size > room()) [[unlikely]]
      make_room(size);
    return end_;
  }
  void commit(char* end) { end_ = end; }

  void append(std::string_view bytes) {
    if (bytes.size() < room()) [[likely]] {
      end_ = put(end_, bytes);
    } else {
      append_in_steps(bytes);
    }
  }
  void push(char byte) { commit(store_le(reserve(1), byte)); }
  template <typename T>
  void append_le(T value) {
    commit(store_le(reserve(sizeof value), value));
  }

  [[nodiscard]] PaddedView view() const { return empty() ? PaddedView() : PaddedView(begin_, size()); }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(end_ - begin_); }
  [[nodiscard]] bool empty() const { return end_ == begin_; }
  [[nodiscard]] std::size_t room() const { return static_cast<std::size_t>(limit_ - end_); }

  void clear() { end_ = begin_; }
  /// Keeps only the first `size` bytes.
  void truncate(std::size_t size) { end_ = begin_ + size; }
  /// Removes the first `size` bytes and moves the rest to the front.
  void drop_front(std::size_t size);

 protected:
  virtual void make_room(std::size_t size);

 private:
  void append_in_steps(std::string_view bytes);

  char* begin_ = nullptr;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

/// A Buffer of bounded size, which hands its content on whenever it fills up.
class Outlet final : public Buffer {
 public:
  /// An overflow keeps back this much. So output that a failure cuts off inside a unit (a command, say)
  /// lacks more of that unit than any closing message could fill in.
  static constexpr std::size_t kHeldBack = 1024;

  Outlet(std::size_t capacity, ChunkHandler drain) : capacity_(capacity), drain_(std::move(drain)) {}

  /// Marks the end of a unit, where draining is preferred.
  void boundary() {
    if (split_ || size() > capacity_ / 4 * 3) [[unlikely]]
      flush();
  }
  /// Hands on everything.
  void flush();

 private:
  void make_room(std::size_t size) override;

  std::size_t capacity_;
  ChunkHandler drain_;
  bool split_ = false;
};

/// Keeps byte strings at fixed addresses until it is cleared.
class Arena {
 public:
  /// A copy of `first` followed by `second`.
  [[nodiscard]] PaddedView store(std::string_view first, std::string_view second = {});
  /// The content of `bytes`, which is taken over if it is large.
  [[nodiscard]] PaddedView take(Buffer& bytes);
  void clear();

 private:
  std::vector<Buffer> blocks_;
};

}  // namespace rdbkit
