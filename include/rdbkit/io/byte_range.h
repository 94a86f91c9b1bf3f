#pragma once

#include <cstddef>
#include <cstdint>

#include "rdbkit/base/buffer.h"

namespace rdbkit::io {

/// Bytes of a source that can be read again, by their offset in that source, from any thread.
class RandomAccess {
 public:
  virtual ~RandomAccess() = default;
  virtual void read_at(std::uint64_t offset, char* to, std::size_t size) const = 0;
};

/// A stretch of a source, in memory or on disk. It owns neither.
class ByteRange {
 public:
  ByteRange() = default;
  explicit ByteRange(PaddedView bytes, std::uint64_t offset = 0)
      : memory_(bytes.data()), offset_(offset), size_(bytes.size()) {}
  ByteRange(const RandomAccess& file, std::uint64_t offset, std::uint64_t size)
      : file_(&file), offset_(offset), size_(size) {}

  /// Where the range begins and ends in its source.
  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  [[nodiscard]] std::uint64_t end() const { return offset_ + size_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }

  [[nodiscard]] bool in_memory() const { return file_ == nullptr; }
  /// Requires `in_memory()`.
  [[nodiscard]] PaddedView view() const { return PaddedView(memory_, size_); }

  /// The part between two offsets of the source, which must lie inside the range.
  [[nodiscard]] ByteRange between(std::uint64_t begin, std::uint64_t end) const {
    ByteRange part = *this;
    if (in_memory()) part.memory_ += begin - offset_;
    part.offset_ = begin;
    part.size_ = end - begin;
    return part;
  }

  void append_to(Buffer& out) const {
    if (in_memory()) [[likely]]
      return out.append(view());
    read_into(out);
  }
  /// Hands on the range in chunks of bounded size.
  void for_each_chunk(const ChunkHandler& handler) const;

 private:
  void read_into(Buffer& out) const;

  const char* memory_ = PaddedView().data();
  const RandomAccess* file_ = nullptr;
  std::uint64_t offset_ = 0;
  std::uint64_t size_ = 0;
};

}  // namespace rdbkit::io
