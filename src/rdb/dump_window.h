#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "rdbkit/io/byte_source.h"
#include "rdbkit/io/cursor.h"
#include "rdbkit/io/spool.h"

namespace rdbkit::rdb {

/// The cursor over a whole dump, which also keeps its checksum. It works in one of two ways:
/// it fills a batch's buffer, where records stay put, or it slides over what is too big for that.
class DumpWindow final : public io::Cursor {
 public:
  /// Thrown while filling, in place of waiting or growing. The caller rewinds to the record's start.
  struct Interruption {
    bool record_is_big;  ///< otherwise the input is idle
  };

  explicit DumpWindow(io::ByteSource& source);

  /// Reads into `bytes` from now on, until `slide` is called.
  void fill(Buffer& bytes);
  /// Marks the start of a record while filling. `may_yield` allows an Interruption for idle input.
  void start_record(bool may_yield) {
    record_offset_ = offset();
    may_yield_ = may_yield;
  }
  void rewind_record();
  /// The bytes from the record's start up to here.
  [[nodiscard]] io::ByteRange record_bytes() const {
    const std::uint64_t size = offset() - record_offset_;
    return io::ByteRange(PaddedView(unread().data() - size, size), record_offset_);
  }

  /// Forgets bytes once they are passed, but first copies them to `spill`, if given.
  void slide(io::SpillFile* spill = nullptr);

  /// The checksum of all bytes before `offset()`.
  [[nodiscard]] std::uint64_t checksum();
  /// Up to `size` of the next bytes; fewer only at the end of the input.
  [[nodiscard]] std::string_view look_ahead(std::size_t size);

 private:
  void refill(std::size_t size) override;
  void expect(std::uint64_t size) const override;
  void move_to(Buffer& bytes, std::size_t capacity);
  bool read_more();
  [[noreturn]] static void fail_truncated(std::uint64_t end);

  io::ByteSource& source_;
  std::optional<std::uint64_t> source_size_;
  Buffer own_;
  Buffer* bytes_ = &own_;
  io::SpillFile* spill_ = nullptr;
  std::uint64_t record_offset_ = 0;
  bool may_yield_ = false;
  std::uint64_t checksum_ = 0;
  std::uint64_t checksum_offset_ = 0;
};

}  // namespace rdbkit::rdb
