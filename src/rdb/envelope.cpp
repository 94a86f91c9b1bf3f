#include "envelope.h"

#include <array>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::rdb {
namespace {

constexpr std::string_view kRedisMagic = "REDIS";
constexpr std::string_view kValkeyMagic = "VALKEY";
constexpr std::size_t kChecksumBytes = 8;
// A diskless snapshot ends with a mark of this size, which some tools leave in the file.
constexpr std::size_t kEndMarkBytes = 40;

bool is_end_mark(std::string_view rest) {
  return rest.size() == kEndMarkBytes && rest.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

[[noreturn]] void refuse(ErrorKind kind, std::uint64_t offset, std::string_view cause) {
  throw Error(kind, cause, {.offset = offset});
}

}  // namespace

bool begins_like_dump(std::string_view start) {
  return start.starts_with(kRedisMagic) || start.starts_with(kValkeyMagic);
}

std::optional<int> version_in(std::string_view start) {
  if (start.size() < kHeaderBytes || !begins_like_dump(start)) return std::nullopt;
  const std::size_t digits_at = (start.starts_with(kRedisMagic) ? kRedisMagic : kValkeyMagic).size();
  return parse_number<std::uint16_t>(start.substr(digits_at, kHeaderBytes - digits_at));
}

bool begins_commands(std::string_view bytes) {
  return bytes.starts_with("#TS:") ||
         (bytes.starts_with('*') && (bytes.size() == 1 || (bytes[1] >= '1' && bytes[1] <= '9')));
}

bool ends_with_command(const io::ByteSource::Seekable& file) {
  std::array<char, 2> end{};
  if (file.size >= end.size()) file.file->read_at(file.size - end.size(), end.data(), end.size());
  return end == std::array{'\r', '\n'};
}

void read_header(DumpWindow& in, DumpInfo& info) {
  const std::string_view start = in.look_ahead(kHeaderBytes);
  if (start.empty()) refuse(ErrorKind::truncated, 0, "the input is empty");
  if (!begins_like_dump(start) && !kRedisMagic.starts_with(start) && !kValkeyMagic.starts_with(start)) {
    refuse(ErrorKind::corrupt, 0,
           fmt::format("not an RDB file: it begins with \"{}\"", printable_key(start)));
  }
  const std::string_view header(in.take(kHeaderBytes), kHeaderBytes);
  const bool redis = header.starts_with(kRedisMagic);
  const std::optional<int> version = version_in(header);
  if (!version) {
    refuse(ErrorKind::corrupt, 0, fmt::format("the header \"{}\" has no version", printable_key(header)));
  }
  info.family = redis ? Family::redis : Family::valkey;
  info.version = *version;
  if (redis ? info.version < kOldestVersion || info.version > kNewestRedisVersion
            : info.version != kValkeyVersion) {
    refuse(ErrorKind::unsupported, 0,
           fmt::format("unknown RDB version {} (header {}); known are Redis's {} to {} and Valkey's {}",
                       info.version, header, kOldestVersion, kNewestRedisVersion, kValkeyVersion));
  }
}

bool ends_with_checksum(const io::ByteSource::Seekable& file, int version) {
  const auto is_zero_before = [&](std::uint64_t distance) {
    if (file.size < distance + kChecksumBytes) return false;
    std::array<char, kChecksumBytes> bytes{};
    file.file->read_at(file.size - distance - kChecksumBytes, bytes.data(), bytes.size());
    return load_le<std::uint64_t>(bytes.data()) == 0;
  };
  if (version < kFirstChecksumVersion || is_zero_before(0) || ends_with_command(file)) return false;
  if (!is_zero_before(kEndMarkBytes)) return true;
  std::array<char, kEndMarkBytes> mark{};
  file.file->read_at(file.size - kEndMarkBytes, mark.data(), mark.size());
  return !is_end_mark({mark.data(), mark.size()});
}

Ending read_ending(DumpWindow& in, int version, bool is_aof_base, std::string& trailer) {
  const std::uint64_t computed = in.checksum();
  const std::uint64_t offset = in.offset();
  Ending ending = {.lacks_checksum = true};
  if (version >= kFirstChecksumVersion) {
    trailer.assign(in.take(kChecksumBytes), kChecksumBytes);
    const auto stored = load_le<std::uint64_t>(trailer.data());
    if (stored != 0 && stored != computed) {
      refuse(ErrorKind::corrupt, offset,
             fmt::format("wrong checksum: the dump states {:016x}, but its bytes give {:016x}", stored,
                         computed));
    }
    ending.lacks_checksum = stored == 0;
  } else if (const std::string_view next = in.look_ahead(kChecksumBytes);
             next.size() == kChecksumBytes && load_le<std::uint64_t>(next.data()) == computed) {
    // redis-rdb-cli appends one to these versions too.
    trailer.assign(in.take(kChecksumBytes), kChecksumBytes);
    ending.lacks_checksum = false;
  }

  const std::string_view rest = in.look_ahead(kEndMarkBytes + 1);
  ending.commands_follow = begins_commands(rest) && (is_aof_base || !ending.lacks_checksum);
  if (ending.commands_follow) return ending;
  if (rest.empty() || (version >= kFirstChecksumVersion && is_end_mark(rest))) {
    trailer += rest;
    return ending;
  }
  // Stopping here would lose the keys that follow.
  if (begins_like_dump(rest)) {
    refuse(ErrorKind::unsupported, in.offset(),
           "a second dump follows the first; give each as a file of its own");
  }
  // One changed bit can turn the version into an old one, or lay bare what looks like a zero checksum.
  if (ending.lacks_checksum) {
    refuse(ErrorKind::corrupt, in.offset(), "data follows the end of a dump that has no checksum");
  }
  if (is_aof_base) refuse(ErrorKind::corrupt, in.offset(), "what follows the AOF's base is not a command");
  ending.has_trailing_bytes = true;
  return ending;
}

}  // namespace rdbkit::rdb
