#include "rdbkit/resp/command.h"

#include <algorithm>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/resp/reader.h"
#include "rdbkit/resp/writer.h"

namespace rdbkit::resp {

namespace {

// The number of a line such as `*3` or `$5`; nullopt if the line is not whole yet.
[[gnu::always_inline]] inline std::optional<std::uint64_t> take_size(const char*& at, const char* end,
                                                                     char kind) {
  constexpr std::ptrdiff_t kMaxDigits = 18;
  const char* next = at + 1;
  std::uint64_t size = 0;
  for (; next < end && *next >= '0' && *next <= '9' && next - at <= kMaxDigits; ++next)
    size = size * 10 + byte_at(next) - '0';
  if (end - next < 2) return std::nullopt;
  if (*at != kind || next == at + 1 || next[0] != '\r' || next[1] != '\n')
    fail(ErrorKind::corrupt, "a command has a damaged size");
  at = next + 2;
  return size;
}

}  // namespace

bool Command::parse(PaddedView bytes, std::uint64_t offset) {
  const char* at = bytes.data();
  const char* const end = at + bytes.size();
  clear();
  const std::optional<std::uint64_t> count = take_size(at, end, '*');
  if (!count) return false;
  if (*count == 0) fail(ErrorKind::corrupt, "a command is empty");
  for (std::uint64_t left = *count; left > 0; --left) {
    const std::optional<std::uint64_t> size = take_size(at, end, '$');
    if (!size || *size + 2 > static_cast<std::uint64_t>(end - at)) return false;
    arguments_.emplace_back(PaddedView(at, *size));
    at += *size + 2;
  }
  stored_ = io::ByteRange(bytes.slice(0, static_cast<std::size_t>(at - bytes.data())), offset);
  return true;
}

bool Command::is_in_memory() const {
  return stored_.size() > 0 || std::ranges::all_of(arguments_, &io::ByteRange::in_memory);
}

std::uint64_t Command::count_bytes() const {
  std::uint64_t total = 0;
  for (const io::ByteRange& argument : arguments_) total += argument.size();
  return total;
}

void Command::load(std::size_t index) const {
  Buffer& bytes = *loaded_.emplace_back(std::make_shared<Buffer>());
  arguments_[index].append_to(bytes);
  arguments_[index] = io::ByteRange(bytes.view());
}

std::string Command::word(std::size_t index) const {
  constexpr std::size_t kMaxWordBytes = 32;
  if (index >= size() || arguments_[index].size() > kMaxWordBytes) return "";
  return lower_case(view(index));
}

std::optional<std::size_t> Command::find(std::string_view name, std::size_t from) const {
  for (std::size_t index = from; index < size(); ++index) {
    if (arguments_[index].size() == name.size() && word(index) == name) return index;
  }
  return std::nullopt;
}

void Command::clear() {
  stored_ = {};
  arguments_.clear();
  loaded_.clear();
}

void Command::append(const io::ByteRange& argument) {
  stored_ = {};
  arguments_.push_back(argument);
}

void Command::replace(std::size_t index, const io::ByteRange& argument) {
  if (index >= size()) return;
  stored_ = {};
  arguments_[index] = argument;
}

void Command::erase(std::size_t index, std::size_t count) {
  if (index >= size() || count == 0) return;
  stored_ = {};
  const auto first = arguments_.begin() + static_cast<std::ptrdiff_t>(index);
  arguments_.erase(first, first + static_cast<std::ptrdiff_t>(std::min(count, size() - index)));
}

void Command::write(Buffer& out) const {
  if (stored_.size() > 0) [[likely]]
    return stored_.append_to(out);
  begin_command(out, size());
  for (const io::ByteRange& argument : arguments_) {
    write_header(out, '$', argument.size());
    argument.append_to(out);
    out.append("\r\n");
  }
}

}  // namespace rdbkit::resp
