#pragma once

#include <cstddef>
#include <cstdint>

#include "rdbkit/base/buffer.h"
#include "rdbkit/base/error.h"
#include "rdbkit/rdb/element.h"

/// A listpack is `u32 size, u16 count, entries, FF`, and an entry is `encoding, data, back-length`:
///
///   0xxxxxxx            integer 0-127          F0 + u32        string
///   10xxxxxx            string, 6-bit size     F1, F2, F3, F4  i16, i24, i32, i64
///   110xxxxx + 1 byte   13-bit integer
///   1110xxxx + 1 byte   string, 12-bit size
///
/// The back-length is the size of encoding and data in groups of 7 bits, the highest first.
namespace rdbkit::rdb {

/// At three sizes (16383, 2097151 and 268435455) Redis up to 8.6 puts a zero byte before the back-length.
/// Redis 8.8 and Valkey 9.1 do not, and neither side survives the other's form.
enum class BackLength : std::uint8_t { padded, minimal };

inline constexpr std::size_t kSmallestDisputedEntry = 16383;

/// Walks one listpack from front to back without allocating. Damage throws a corrupt Error.
class ListpackCursor {
 public:
  static constexpr std::size_t kHeaderBytes = 6;

  /// `bytes` must outlive the cursor.
  explicit ListpackCursor(PaddedView bytes) {
    if (bytes.size() <= kHeaderBytes || load_le<std::uint32_t>(bytes.data()) != bytes.size() ||
        bytes.back() != '\xff') [[unlikely]] {
      fail(ErrorKind::corrupt, "a listpack of {} bytes has a damaged header or end mark", bytes.size());
    }
    stated_count_ = load_le<std::uint16_t>(bytes.data() + 4);
    next_ = bytes.data() + kHeaderBytes;
    end_ = &bytes.back();
  }

  [[nodiscard]] bool at_end() const { return next_ == end_; }
  [[nodiscard]] const char* position() const { return next_; }

  /// The next entry. A string points into the listpack.
  [[nodiscard, gnu::always_inline]] Element next() {
    const char* const at = next_;
    const std::uint8_t first = byte_at(at);
    if ((first & 0xc0) == 0x80) return string(1, first & 0x3fU);
    if (first < 0x80) return integer(1, first);
    if (first < 0xe0) return integer(2, sign_extend(std::uint64_t{first} << 8 | byte_at(at + 1), 13));
    if (first < 0xf0) return string(2, (first & 0x0fU) << 8 | byte_at(at + 1));
    if (first == 0xf0) return string(5, load_le<std::uint32_t>(at + 1));
    if (first > 0xf4) [[unlikely]]
      fail_encoding(first, at_end());
    const unsigned size = first == 0xf4 ? 8U : first - 0xefU;
    return integer(1 + size, sign_extend(load_le<std::uint64_t>(at + 1), 8 * size));
  }

  /// Call at the end: checks the header's count, unless that has saturated.
  void finish() const {
    if (stated_count_ != count_ && stated_count_ != UINT16_MAX) [[unlikely]] {
      fail(ErrorKind::corrupt, "a listpack holds {} entries, but its header says {}", count_, stated_count_);
    }
  }

 private:
  [[gnu::always_inline]] Element string(std::size_t header_size, std::size_t size) {
    const char* const data = next_ + header_size;
    pass(header_size + size);
    return Element(PaddedView(data, size));
  }
  [[gnu::always_inline]] Element integer(std::size_t entry_size, std::int64_t value) {
    pass(entry_size);
    return Element::of_integer(value);
  }
  [[gnu::always_inline]] void pass(std::size_t entry_size) {
    const auto remaining = static_cast<std::size_t>(end_ - next_);
    if (entry_size < remaining && entry_size < 128 && byte_at(next_ + entry_size) == entry_size) [[likely]] {
      next_ += entry_size + 1;
    } else {
      next_ += size_with_back_length(next_, entry_size, remaining);
    }
    ++count_;
  }

  static std::size_t size_with_back_length(const char* entry, std::size_t entry_size, std::size_t remaining);
  [[noreturn]] static void fail_encoding(std::uint8_t first, bool at_end);

  const char* next_;
  const char* end_;
  std::size_t count_ = 0;
  std::size_t stated_count_;
};

/// The size that `listpack` has with back-lengths of the given form, or nullopt if it has them already.
[[nodiscard]] std::optional<std::size_t> size_if_repacked(PaddedView listpack, BackLength form);

/// Appends `listpack` with back-lengths of the given form. `size` is what `size_if_repacked` returned.
void repack(PaddedView listpack, BackLength form, std::size_t size, Buffer& out);

void write_listpack_entry(Buffer& out, std::int64_t number);
void write_listpack_entry(Buffer& out, std::string_view text, BackLength form);

/// The bytes that an entry for `element` takes in a listpack that a server builds.
[[nodiscard]] std::uint64_t listpack_entry_size(const Element& element);

}  // namespace rdbkit::rdb
