#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>

namespace rdbkit {

/// What went wrong, in the terms that a caller can act on.
enum class ErrorKind : std::uint8_t {
  io,            ///< the system refused a read or a write
  truncated,     ///< the input ends too soon
  corrupt,       ///< the input contradicts its format
  unsupported,   ///< the input may be sound, but is unknown to us or past a stated limit
  loss,          ///< the target cannot hold something, and the user has not allowed its loss
  duplicate,     ///< the output would hold something twice
  link,          ///< a server cannot be reached or is not ready, so another attempt may succeed
  refused,       ///< a server or its certificate says no
  too_few_keys,  ///< fewer than the user insists on
  exists,        ///< the target has a key or a library already, and the user has not said what to do
  different,     ///< a comparison found differences
  no_resume,     ///< a sync cannot go on without a new snapshot
  config,        ///< a conf file is wrong
  usage,         ///< the command line is wrong
  interrupted,   ///< the job was asked to stop
  closed_pipe,   ///< whoever read our output has gone
};

[[nodiscard]] std::string_view name_of(ErrorKind kind);

/// Where in the input an error lies. Each layer fills in the parts that it knows.
struct Place {
  std::optional<std::string_view> source{};
  std::optional<std::uint64_t> offset{};
  std::optional<std::uint64_t> db{};
  std::optional<std::string_view> key{};
};

/// The one exception that the library throws. `what()` is a single line without control bytes:
///   dump.rdb: offset 4182: db 0, key "cart:17": listpack entry needs 300 bytes, 12 remain
class Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string_view cause, const Place& place = {});

  /// Adds the parts of `place` that are not known yet. Errors that name their own file or server ignore it.
  void locate(const Place& place);

  /// The same error, with more said at its end.
  [[nodiscard]] Error with_advice(std::string_view advice) const;

  [[nodiscard]] const char* what() const noexcept override { return message_.c_str(); }
  [[nodiscard]] ErrorKind kind() const { return kind_; }
  [[nodiscard]] const std::string& cause() const { return cause_; }
  [[nodiscard]] const std::optional<std::string>& source() const { return source_; }
  [[nodiscard]] std::optional<std::uint64_t> offset() const { return offset_; }
  [[nodiscard]] std::optional<std::uint64_t> db() const { return db_; }
  /// Escaped and shortened, as in the message.
  [[nodiscard]] const std::optional<std::string>& key() const { return key_; }

 private:
  void add_place(const Place& place);

  ErrorKind kind_;
  std::string cause_;
  std::optional<std::string> source_;
  std::optional<std::uint64_t> offset_;
  std::optional<std::uint64_t> db_;
  std::optional<std::string> key_;
  std::string message_;
};

/// Throws an Error. Kept out of line and by value, so that a check costs a hot loop one branch.
// NOLINTBEGIN(performance-unnecessary-value-param)
template <typename... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorKind kind, fmt::format_string<const Args&...> format,
                                                 const Args... args) {
  throw Error(kind, fmt::format(format, args...));
}
// NOLINTEND(performance-unnecessary-value-param)

/// Throws an I/O Error for the current `errno`: "cannot <action> <name>: <reason>".
[[noreturn]] void fail_system(std::string_view action, std::string_view name);

}  // namespace rdbkit
