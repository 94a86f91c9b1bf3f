#pragma once

#include <cstddef>
#include <cstdint>

#include "rdbkit/base/buffer.h"
#include "rdbkit/io/byte_range.h"

namespace rdbkit::io {

/// Reads bytes from front to back through a window, so that files, pipes and memory parse alike.
/// Reading past the end throws. What a call returns lives until the next call, unless `is_stable()`.
class Cursor {
 public:
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  virtual ~Cursor() = default;

  /// The next `size` bytes, without passing them. For sizes up to limits::kLongStringBytes.
  [[nodiscard]] const char* peek(std::size_t size) {
    if (size > buffered()) [[unlikely]]
      refill(size);
    return next_;
  }
  [[nodiscard]] const char* take(std::size_t size) {
    const char* const bytes = peek(size);
    next_ = bytes + size;
    return bytes;
  }
  [[nodiscard]] std::uint8_t byte() { return byte_at(take(1)); }
  template <typename T>
  [[nodiscard]] T fixed() {
    return load_le<T>(take(sizeof(T)));
  }

  void skip(std::uint64_t size) {
    if (size <= buffered()) [[likely]] {
      next_ += size;
    } else {
      skip_far(size);
    }
  }
  /// Hands on the next `size` bytes in chunks.
  void stream(std::uint64_t size, const ChunkHandler& handler);

  /// The offset of the next byte in the source.
  [[nodiscard]] std::uint64_t offset() const { return end_offset_ - buffered(); }
  [[nodiscard]] std::size_t buffered() const { return static_cast<std::size_t>(end_ - next_); }
  /// Whether the window stays where it is, so that bytes taken from it remain valid.
  [[nodiscard]] bool is_stable() const { return stable_; }

 protected:
  Cursor() = default;

  /// Sets the window to `unread`, which begins at `offset`.
  void set_window(std::string_view unread, std::uint64_t offset, bool stable) {
    next_ = unread.data();
    end_ = next_ + unread.size();
    end_offset_ = offset + unread.size();
    stable_ = stable;
  }
  [[nodiscard]] std::string_view unread() const { return {next_, buffered()}; }

  /// Makes the window hold at least `size` unread bytes.
  virtual void refill(std::size_t size) = 0;
  virtual void skip_far(std::uint64_t size);
  /// Throws if the source is known to end within the next `size` bytes.
  virtual void expect(std::uint64_t size) const = 0;

 private:
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  std::uint64_t end_offset_ = 0;
  bool stable_ = false;
};

/// A Cursor over a ByteRange. A range on disk is read into `window`: whole if it is no larger than a piece.
class RangeCursor final : public Cursor {
 public:
  RangeCursor(const ByteRange& range, Buffer& window) : range_(range), window_(window) {
    if (range.in_memory()) [[likely]] {
      set_window(range.view(), range.offset(), true);
    } else {
      open_on_disk();
    }
  }

  /// The part of the range between two offsets.
  [[nodiscard]] ByteRange between(std::uint64_t begin, std::uint64_t end) const {
    return range_.between(begin, end);
  }
  [[nodiscard]] bool at_end() const { return offset() == range_.end(); }

 private:
  void open_on_disk();
  void refill(std::size_t size) override;
  void skip_far(std::uint64_t size) override;
  void expect(std::uint64_t size) const override;

  ByteRange range_;
  Buffer& window_;
};

}  // namespace rdbkit::io
