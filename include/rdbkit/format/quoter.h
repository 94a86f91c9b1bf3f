#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#include "rdbkit/base/buffer.h"
#include "rdbkit/base/simd.h"
#include "rdbkit/format/format.h"
#include "rdbkit/rdb/element.h"

namespace rdbkit::format {

/// Writes a string between quotes, escaped so that it can be read back byte for byte. Thread-safe.
///
/// Where the output must be text (in JSON, and with Escape::json), a string that is not UTF-8 is written as
/// `data:;base64,…`, and so is one that begins with that prefix.
class Quoter {
 public:
  static constexpr std::string_view kBase64Prefix = "data:;base64,";

  /// Applies `escape`, and then whatever JSON still needs.
  [[nodiscard]] static Quoter for_json(Escape escape);
  /// A quote that `escape` leaves alone is doubled, as in RFC 4180.
  [[nodiscard]] static Quoter for_csv(Escape escape, char delimiter, char quote);
  [[nodiscard]] static Quoter for_csv(const Settings& settings) {
    return for_csv(settings.escape.value_or(Escape::raw), settings.delimiter, settings.quote);
  }

  [[gnu::always_inline]] void write(Buffer& out, const rdb::Element& string) const {
    if (string.is_bytes() && string.bytes().size() <= kShortBytes) [[likely]] {
      out.commit(put(out.reserve(room_for(string.bytes().size())), string.bytes()));
    } else if (string.is_integer()) {
      char* const to = out.reserve(kMaxDecimalSize + 2);
      out.commit(store_le(put_decimal(store_le(to, quote_), string.integer()), quote_));
    } else {
      write_long(out, string);
    }
  }
  void write(Buffer& out, PaddedView string) const { write(out, rdb::Element(string)); }

  /// Without the quotes. Only for Escape::redis, whose output needs none.
  void write_bare(Buffer& out, const rdb::Element& string) const;
  /// As base64, whatever the string holds.
  void write_base64(Buffer& out, const rdb::Element& string) const;

 private:
  static constexpr std::size_t kShortBytes = 32768;

  /// What happens to bytes above 0x7f.
  enum class High : std::uint8_t { by_table, utf8, utf8_with_surrogates };

  /// The spelling of one byte, with its size in the top byte.
  using Spelling = std::uint64_t;

  Quoter(High high, char quote);
  void spell(unsigned byte, std::string_view text);
  void spell_json(bool slash);
  void spell_redis(std::string_view backslash, char delimiter);
  void choose_scan();

  static constexpr std::size_t room_for(std::size_t size) { return 6 * size + kBase64Prefix.size() + 8; }

  // Most strings need no escape at all, and are copied while they are scanned.
  [[gnu::always_inline]] char* put(char* out, PaddedView text) const {
    *out++ = quote_;
    if (load_le<std::uint64_t>(text.data()) != load_le<std::uint64_t>(kBase64Prefix.data())) [[likely]] {
      for (std::size_t done = 0;; done += simd::kWidth) {
        const simd::Bytes bytes = simd::load(text.data() + done);
        simd::store(out + done, bytes);
        const unsigned special = simd::mask_of((bytes < below_) | matches(bytes));
        const std::size_t clean =
            done + static_cast<std::size_t>(std::countr_zero(special | 1U << simd::kWidth));
        if (clean >= text.size()) return store_le(out + text.size(), quote_);
        if (special != 0) break;
      }
    }
    return store_le(put_escaped(out, text), quote_);
  }
  [[nodiscard]] simd::Bytes matches(simd::Bytes bytes) const {
    return (bytes == specials_[0]) | (bytes == specials_[1]) | (bytes == specials_[2]);
  }

  char* put_escaped(char* out, PaddedView text) const;
  [[nodiscard]] char* try_put_escaped(char* out, PaddedView text) const;
  [[nodiscard]] char* put_by_table(char* out, PaddedView text) const;
  [[nodiscard]] char* try_put_by_shuffle(char* out, PaddedView text) const;
  [[nodiscard]] bool put_character(char*& out, const char*& in, const char* end) const;
  void write_long(Buffer& out, const rdb::Element& string) const;
  void write_chunks(Buffer& out, const rdb::Element& string) const;

  /// A byte is spelled as itself unless it is below `below_`, as a signed number, or one of `specials_`.
  simd::Bytes below_{};
  std::array<simd::Bytes, 3> specials_{};
  std::array<Spelling, 256> spellings_{};
  High high_;
  char quote_;
  /// Whether each of `specials_` only takes a backslash before it, which a shuffle can insert.
  bool shuffles_ = false;
};

}  // namespace rdbkit::format
