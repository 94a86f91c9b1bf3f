#pragma once

#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <vector>

#include "rdbkit/io/cursor.h"

/// Reads RESP2 from a cursor. Bytes that are not RESP throw a corrupt Error.
namespace rdbkit::resp {

/// One line, without its end.
[[nodiscard]] std::string read_line(io::Cursor& in);
/// The number of a line such as `*3` or `$5`, which must begin with `kind`.
[[nodiscard]] std::uint64_t read_size(io::Cursor& in, char kind);
/// The line end after a bulk string's bytes.
void read_bulk_end(io::Cursor& in);

struct Reply {
  enum class Kind : std::uint8_t { nil, status, error, integer, bulk, array };

  Kind kind = Kind::nil;
  std::string text;
  /// An integer's value, or the size of a bulk string or an array.
  std::int64_t number = 0;
  std::vector<Reply> items;

  [[nodiscard]] static Reply error(std::string message) {
    return {.kind = Kind::error, .text = std::move(message), .items = {}};
  }

  [[nodiscard]] bool is_error() const { return kind == Kind::error; }
  /// Whether it is an error whose first word is `code`.
  [[nodiscard]] bool is_error(std::string_view code) const {
    return is_error() && std::string_view(text).substr(0, text.find(' ')) == code;
  }
  /// Itself if it is an error, or the first of its items that is one, as in the reply to EXEC.
  [[nodiscard]] const Reply* first_error() const;
  /// These give a nil reply for what is missing. `member` reads an array of names and values.
  [[nodiscard]] const Reply& operator[](std::size_t index) const;
  [[nodiscard]] const Reply& member(std::string_view name) const;
};

/// An error's text without the arguments that a server quotes back with a command that it does not know.
[[nodiscard]] std::string_view without_arguments(std::string_view error);

/// Of `EXECABORT Transaction discarded because of: OOM ...`, the last part. Any other error stays whole.
[[nodiscard]] std::string cause_of_abort(const Reply& error);

/// A reply's first line only. The caller reads a bulk string's bytes or an array's items.
[[nodiscard]] Reply read_reply_header(io::Cursor& in);
/// Passes over a whole reply without holding it. An error reply is returned as the error.
[[nodiscard]] std::expected<void, Reply> skip_reply(io::Cursor& in);
/// A whole reply. Memory grows only as its bytes arrive.
[[nodiscard]] Reply read_reply(io::Cursor& in);

}  // namespace rdbkit::resp
