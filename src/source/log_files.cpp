#include "rdbkit/source/log_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::source {
namespace {

std::string read_boot_id() {
  std::array<char, 36> id{};
  const std::size_t size =
      io::File::open("/proc/sys/kernel/random/boot_id", O_RDONLY).read(id.data(), id.size());
  return {id.data(), size};
}

}  // namespace

LogFiles::LogFiles(std::string directory, io::Spool& spool)
    : directory_(std::move(directory)), spool_(spool), name_prefix_(fmt::format("v1.{}.", read_boot_id())) {}

LogFiles::~LogFiles() { ::rmdir(directory_.c_str()); }

std::shared_ptr<io::SpillFile> LogFiles::own_file(std::unique_ptr<io::SpillFile> file,
                                                  const std::string& path) {
  return {file.release(), [this, path](io::SpillFile* released) {
            if (!keeps_segments_) ::unlink(path.c_str());
            std::default_delete<io::SpillFile>()(released);
          }};
}

std::shared_ptr<io::SpillFile> LogFiles::create_segment(const std::string& replid, std::uint64_t begin) {
  // A failure shows when the file is created.
  ::mkdir(directory_.c_str(), S_IRWXU);
  const std::string path =
      fmt::format("{}/{}{}.{}", directory_, name_prefix_, percent_encoded(replid), begin);
  return own_file(spool_.create_named(path, begin), path);
}

std::vector<LogFiles::Segment> LogFiles::open_segments(const std::optional<StreamPosition>& from) {
  std::map<std::uint64_t, Segment> by_offset;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(directory_, missing)) {
    const std::string name = entry.path().filename();
    const std::vector<std::string_view> parts = split(name, ".");
    const auto begin = name.starts_with(name_prefix_) && parts.size() == 4
                           ? parse_number<std::uint64_t>(parts[3])
                           : std::nullopt;
    if (!begin || !from) {
      ::unlink(entry.path().c_str());
      continue;
    }
    by_offset[*begin] = {std::string(parts[2]), *begin,
                         own_file(spool_.open_named(entry.path(), *begin), entry.path())};
  }

  std::vector<Segment> chain;
  if (!from) return chain;
  for (auto& [begin, segment] : by_offset) {
    const bool has_gap = !chain.empty() && begin != chain.back().file->end();
    if (has_gap && begin > from->offset) break;
    if (has_gap) chain.clear();
    chain.push_back(std::move(segment));
  }
  // Without the position's id, another copy of the job has followed a different history.
  const bool has_position = std::ranges::any_of(chain, [&](const Segment& segment) {
    return segment.replid == from->replid && segment.file->end() >= from->offset;
  });
  if (!has_position || chain.front().begin > from->offset) chain.clear();
  return chain;
}

}  // namespace rdbkit::source
