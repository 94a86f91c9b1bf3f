#include "rdbkit/resp/command_cutter.h"

#include <algorithm>
#include <utility>

namespace rdbkit::resp {

std::size_t CommandCutter::take(std::string_view bytes) {
  std::size_t at = 0;
  while (at < bytes.size()) {
    if (bytes_left_ > 0) {
      const std::size_t step = std::min<std::uint64_t>(bytes_left_, bytes.size() - at);
      bytes_left_ -= step;
      at += step;
      if (is_between_commands()) break;
      continue;
    }
    const char next = bytes[at++];
    in_header_ = next != '\n';
    if (next >= '0' && next <= '9') number_ = number_ * 10 + static_cast<std::uint64_t>(next - '0');
    if (in_header_) continue;
    if (arguments_left_ == 0) {
      arguments_left_ = std::exchange(number_, 0);
    } else {
      bytes_left_ = std::exchange(number_, 0) + 2;
      --arguments_left_;
    }
  }
  return at;
}

std::size_t CommandCutter::count(std::string_view bytes) {
  std::size_t commands = 0;
  while (!bytes.empty()) {
    bytes.remove_prefix(take(bytes));
    if (is_between_commands()) ++commands;
  }
  return commands;
}

}  // namespace rdbkit::resp
