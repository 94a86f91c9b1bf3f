#include "rdbkit/plugin/position.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "rdbkit/base/decimal.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/byte_sink.h"

namespace rdbkit::plugin {
namespace {

// Version 1 has the header and the position. Version 2 adds a line with the hash of the filters.
constexpr std::string_view kHeaderPrefix = "rdbkit checkpoint, version ";
constexpr std::string_view kRulesPrefix = "filters ";

// The checkpoint itself is replaced at each write, so the lock needs a file of its own.
io::File lock_file(const std::string& path) {
  io::File file(::open((path + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR),
                path + ".lock");
  if (file.descriptor() < 0) fail_system("create", file.name());
  if (::flock(file.descriptor(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK) fail_system("lock", file.name());
  fail(ErrorKind::config, "another process is using the checkpoint {}", path);
}

void append(std::string& text, std::string_view name, std::uint64_t first, std::uint64_t second) {
  std::array<char, 2 * kMaxDecimalSize + kPadding> numbers;
  const char* const end = put_decimal(put(put_decimal(put(numbers.data(), ":"), first), ":"), second);
  text.append(name).append(numbers.data(), static_cast<std::size_t>(end - numbers.data()));
}

}  // namespace

std::optional<Position> Position::parse(std::string_view text) {
  Position position;
  if (text == kStart) return position;
  for (const std::string_view part : split(text, ",")) {
    const std::vector<std::string_view> fields = split(part, ":");
    if (fields.size() != 3) return std::nullopt;
    const auto first = parse_number<std::uint64_t>(fields[1]);
    const auto second = parse_number<std::uint64_t>(fields[2]);
    if (!first || !second) return std::nullopt;
    if (fields[0] == "file" && part == text) return Position{{}, *first, *second};
    if (fields[0].find_first_not_of("0123456789abcdef") != std::string_view::npos) return std::nullopt;
    position.streams.push_back({std::string(fields[0]), *first, *second});
  }
  return position.streams.empty() ? std::nullopt : std::optional(position);
}

void Position::write_to(std::string& text) const {
  text.assign(is_start() ? kStart : "");
  if (file_rank > 0) append(text, "file", file_bytes, file_rank);
  for (const source::StreamPosition& stream : streams) {
    if (!text.empty()) text += ',';
    append(text, stream.replid, stream.offset, stream.db);
  }
}

CheckpointFile::CheckpointFile(std::string path, std::string rules_hash)
    : path_(std::move(path)), rules_hash_(std::move(rules_hash)), lock_(lock_file(path_)) {
  const std::string text = ::access(path_.c_str(), F_OK) == 0 ? io::read_small_file(path_, limits::kMiB) : "";
  std::vector<std::string_view> lines = lines_of(text);
  std::erase_if(lines, [](std::string_view line) { return trim(line).empty(); });
  // The number of lines is one above the version.
  if (!lines.empty() && (lines.size() < 2 || lines.size() > 3 ||
                         trim(lines[0]) != fmt::format("{}{}", kHeaderPrefix, lines.size() - 1) ||
                         !Position::parse(trim(lines[1]))))
    fail(ErrorKind::config, "{} is not a checkpoint of this release, and stays as it is", path_);
  if (lines.size() == 3 && trim(lines[1]) != Position::kStart &&
      trim(lines[2]) != fmt::format("{}{}", kRulesPrefix, rules_hash_)) {
    fail(ErrorKind::config,
         "the checkpoint {} was written with other filters or renames; repeat those, or delete it to start "
         "with a new snapshot",
         path_);
  }
  if (!lines.empty()) found_ = trim(lines[1]);
  // To find out now whether it can be written.
  static_cast<void>(io::open_sink(path_));
}

void CheckpointFile::set(std::string position) {
  std::unique_lock lock(mutex_);
  unsaved_ = std::move(position);
  if (std::chrono::steady_clock::now() - saved_at_ < std::chrono::milliseconds(100)) return;
  lock.unlock();
  save();
}

void CheckpointFile::save() {
  const std::lock_guard lock(mutex_);
  if (!unsaved_) return;
  const auto file = io::open_sink(path_, io::Durability::synced);
  file->write(fmt::format("{}2\n{}\n{}{}\n", kHeaderPrefix, *unsaved_, kRulesPrefix, rules_hash_));
  file->commit();
  unsaved_.reset();
  saved_at_ = std::chrono::steady_clock::now();
}

}  // namespace rdbkit::plugin
