#pragma once

#include <cstdint>
#include <string_view>

namespace rdbkit::resp {

/// Finds where commands end in sound RESP that comes in chunks of any size.
class CommandCutter {
 public:
  /// How many of `bytes` belong to the current command.
  [[nodiscard]] std::size_t take(std::string_view bytes);
  /// Whether the bytes taken so far end with a whole command.
  [[nodiscard]] bool is_between_commands() const {
    return arguments_left_ == 0 && bytes_left_ == 0 && !in_header_;
  }
  /// The number of commands that end in `bytes`.
  std::size_t count(std::string_view bytes);

 private:
  std::uint64_t arguments_left_ = 0;
  std::uint64_t bytes_left_ = 0;
  std::uint64_t number_ = 0;
  bool in_header_ = false;
};

}  // namespace rdbkit::resp
