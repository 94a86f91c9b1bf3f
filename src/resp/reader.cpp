#include "rdbkit/resp/reader.h"

#include <algorithm>

#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"

namespace rdbkit::resp {
namespace {

constexpr std::size_t kMaxLineBytes = 64 * limits::kKiB;
constexpr int kMaxNesting = 16;

Reply read_nested(io::Cursor& in, int depth) {  // NOLINT(misc-no-recursion): bounded by kMaxNesting
  if (depth > kMaxNesting) fail(ErrorKind::corrupt, "a reply nests deeper than {} levels", kMaxNesting);
  Reply reply = read_reply_header(in);
  if (reply.kind == Reply::Kind::bulk) {
    in.stream(static_cast<std::uint64_t>(reply.number), [&](PaddedView chunk) { reply.text += chunk; });
    read_bulk_end(in);
  } else if (reply.kind == Reply::Kind::array) {
    for (std::int64_t left = reply.number; left > 0; --left)
      reply.items.push_back(read_nested(in, depth + 1));
  }
  return reply;
}

const Reply& nil() {
  static const Reply kNil;
  return kNil;
}

}  // namespace

std::string read_line(io::Cursor& in) {
  const char* const start = in.peek(1);
  if (const auto* end =
          static_cast<const char*>(std::memchr(start, '\n', std::min(in.buffered(), kMaxLineBytes)))) {
    in.skip(static_cast<std::size_t>(end + 1 - start));
    return {start, end > start && end[-1] == '\r' ? end - 1 : end};
  }
  std::string line;
  for (char next = *in.take(1); next != '\n'; next = *in.take(1)) {
    if (line.size() == kMaxLineBytes)
      fail(ErrorKind::corrupt, "a line is longer than {} bytes", kMaxLineBytes);
    line += next;
  }
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

std::uint64_t read_size(io::Cursor& in, char kind) {
  constexpr unsigned kMaxDigits = 18;
  if (const char first = *in.take(1); first != kind) {
    fail(ErrorKind::corrupt, "expected '{}' in a command, but found \"{}\"", kind,
         printable_key({&first, 1}));
  }
  std::uint64_t size = 0;
  unsigned digits = 0;
  std::uint8_t next = in.byte();
  for (; next >= '0' && next <= '9' && digits < kMaxDigits; next = in.byte(), ++digits)
    size = size * 10 + next - '0';
  if (digits == 0 || next != '\r' || in.byte() != '\n')
    fail(ErrorKind::corrupt, "a command has a damaged size");
  return size;
}

void read_bulk_end(io::Cursor& in) {
  if (std::string_view(in.take(2), 2) != "\r\n")
    fail(ErrorKind::corrupt, "a string is longer than its stated size");
}

const Reply* Reply::first_error() const {
  if (is_error()) return this;
  const auto item = std::ranges::find(items, Kind::error, &Reply::kind);
  return item == items.end() ? nullptr : &*item;
}

const Reply& Reply::operator[](std::size_t index) const {
  return index < items.size() ? items[index] : nil();
}

const Reply& Reply::member(std::string_view name) const {
  for (std::size_t index = 0; index + 1 < items.size(); index += 2) {
    if (items[index].text == name) return items[index + 1];
  }
  return nil();
}

std::string_view without_arguments(std::string_view error) {
  return trim(error.substr(0, error.find(", with args")));
}

std::string cause_of_abort(const Reply& error) {
  constexpr std::string_view kBefore = "because of: ";
  const std::size_t at = error.text.find(kBefore);
  return error.text.substr(at == std::string::npos ? 0 : at + kBefore.size());
}

Reply read_reply_header(io::Cursor& in) {
  std::string line;
  // A server that is busy with a snapshot sends bare newlines.
  while (line.empty()) line = read_line(in);
  Reply reply;
  const char kind = line.front();
  if (kind == '+' || kind == '-') {
    reply.kind = kind == '+' ? Reply::Kind::status : Reply::Kind::error;
    reply.text = line.substr(1);
    return reply;
  }
  const auto number = parse_number<std::int64_t>(std::string_view(line).substr(1));
  if (!number || (kind != ':' && kind != '$' && kind != '*')) {
    fail(ErrorKind::corrupt, "\"{}\" is not a reply of the Redis protocol", printable_key(line));
  }
  reply.number = *number;
  if (kind == ':') reply.kind = Reply::Kind::integer;
  if (kind != ':' && *number >= 0) reply.kind = kind == '$' ? Reply::Kind::bulk : Reply::Kind::array;
  return reply;
}

std::expected<void, Reply> skip_reply(io::Cursor& in) {
  for (std::int64_t left = 1, seen = 0; left > 0; --left, ++seen) {
    const char* const start = in.peek(1);
    const auto* end = *start == '+' || *start == ':'
                          ? static_cast<const char*>(std::memchr(start, '\n', in.buffered()))
                          : nullptr;
    if (end != nullptr) [[likely]] {
      in.skip(static_cast<std::size_t>(end + 1 - start));
      continue;
    }
    Reply reply = read_reply_header(in);
    if (reply.is_error() && seen == 0) return std::unexpected(std::move(reply));
    if (reply.kind == Reply::Kind::array) left += reply.number;
    if (reply.kind == Reply::Kind::bulk) in.skip(static_cast<std::uint64_t>(reply.number) + 2);
  }
  return {};
}

Reply read_reply(io::Cursor& in) { return read_nested(in, 0); }

}  // namespace rdbkit::resp
