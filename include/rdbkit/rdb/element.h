#pragma once

#include <array>
#include <cstdint>

#include "rdbkit/base/bytes.h"
#include "rdbkit/base/text.h"

namespace rdbkit::rdb {

/// A string that is not held in memory, but can be produced any number of times.
class DeferredString {
 public:
  virtual ~DeferredString() = default;
  virtual void for_each_chunk(const ChunkHandler& handler) const = 0;
};

/// One string of a value: a member, a field, or all of a string key. It owns nothing.
class Element {
 public:
  /// Room for an integer's text, padded.
  using Digits = std::array<char, kMaxDecimalSize + kPadding>;

  Element() : Element(PaddedView()) {}
  explicit Element(PaddedView bytes) : Element(Form::bytes, bytes.data(), bytes.size()) {}
  Element(const DeferredString& string, std::uint64_t size) : Element(Form::deferred, &string, size) {}
  /// Stands for the decimal text of `value`.
  [[nodiscard]] static Element of_integer(std::int64_t value) {
    return {Form::integer, nullptr, static_cast<std::uint64_t>(value)};
  }

  [[nodiscard]] bool is_bytes() const { return form_ == Form::bytes; }
  [[nodiscard]] bool is_integer() const { return form_ == Form::integer; }
  [[nodiscard]] bool is_deferred() const { return form_ == Form::deferred; }

  /// Requires `is_bytes()`.
  [[nodiscard]] PaddedView bytes() const { return PaddedView(static_cast<const char*>(data_), number_); }
  /// Requires `is_integer()`.
  [[nodiscard]] std::int64_t integer() const { return static_cast<std::int64_t>(number_); }
  /// The text, spelled into `digits` if it is an integer's. Requires `!is_deferred()`.
  [[nodiscard]] PaddedView text(Digits& digits) const {
    if (is_bytes()) return bytes();
    return PaddedView(digits.data(),
                      static_cast<std::size_t>(put_decimal(digits.data(), integer()) - digits.data()));
  }

  /// The size of the text, in any form.
  [[nodiscard]] std::uint64_t size() const {
    Digits digits;
    return is_integer() ? text(digits).size() : number_;
  }

  /// Hands on the text, in any form, in chunks of bounded size.
  void for_each_chunk(const ChunkHandler& handler) const;

 private:
  enum class Form : std::uint8_t { bytes, integer, deferred };

  Element(Form form, const void* data, std::uint64_t number) : data_(data), number_(number), form_(form) {}

  const void* data_;
  std::uint64_t number_;
  Form form_;
};

}  // namespace rdbkit::rdb
