#include <algorithm>
#include <array>
#include <filesystem>

#include "manifest.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/file.h"
#include "rdbkit/io/read_start.h"
#include "rdbkit/net/uri.h"
#include "rdbkit/rdb/dump_reader.h"
#include "rdbkit/source/input.h"

namespace rdbkit::source {
namespace {

namespace fs = std::filesystem;

Input open_input(const std::string& path) {
  Input input;
  input.name = path == "-" ? "stdin" : path;
  input.path = path;
  input.file = io::open_seekable(path);
  return input;
}

// A server writes a new manifest under a `temp-` name first.
bool is_manifest(const fs::path& path) {
  return path.extension() == ".manifest" && !path.filename().string().starts_with("temp-");
}

std::vector<Input> open_aof(const fs::path& manifest) {
  std::vector<Input> inputs;
  for (const AofPart& part : parse_manifest(io::read_small_file(manifest, limits::kMiB), manifest.string())) {
    Input input = open_input(manifest.parent_path() / part.file_name);
    // An idle server has an empty increment, and an empty one that writes no preamble has an empty base.
    if (input.file && input.file->size == 0 && !part.file_name.ends_with(".rdb")) continue;
    input.is_base = part.is_base;
    input.is_increment = !part.is_base;
    if (!inputs.empty()) inputs.front().has_increments = true;
    inputs.push_back(std::move(input));
  }
  return inputs;
}

std::vector<Input> open_folder(const std::string& folder, const Stop& stop,
                               std::vector<std::string>& warnings) {
  std::error_code problem;
  std::vector<fs::path> entries(fs::directory_iterator(folder, problem), {});
  if (problem) fail(ErrorKind::io, "cannot list {}: {}", folder, problem.message());
  const auto manifests = std::ranges::count_if(entries, is_manifest);
  if (manifests > 1)
    fail(ErrorKind::usage, "the folder {} holds several AOF manifests; name one of them", folder);
  if (manifests == 1) return open_aof(*std::ranges::find_if(entries, is_manifest));

  std::ranges::sort(entries);
  std::vector<Input> inputs;
  for (const fs::path& entry : entries) {
    if (is_dump(entry, stop)) {
      inputs.push_back(open_input(entry));
    } else {
      warnings.push_back(fmt::format("passed over {}, which is not a dump", entry.string()));
    }
  }
  if (inputs.empty()) fail(ErrorKind::io, "the folder {} holds no dump", folder);
  return inputs;
}

}  // namespace

bool is_dump(const std::string& path, const Stop& stop) {
  // A damaged dump must fail the job, not be passed over, so its name counts as well as its content.
  const std::string name = lower_case(path);
  for (const std::string_view ending : {".rdb", ".rdb.gz", ".rdb.zst", ".aof"}) {
    if (name.ends_with(ending)) return true;
  }
  std::error_code unreadable;
  if (!fs::is_regular_file(path, unreadable)) return false;
  return rdb::begins_like_dump(io::read_start(*io::open_source(path, stop), rdb::kHeaderBytes));
}

std::vector<Input> find_files(const std::string& path, const Stop& stop, std::vector<std::string>& warnings) {
  std::error_code missing;
  const std::optional<net::Endpoint> address = net::Endpoint::parse(path, 0);
  if (address && address->port != 0 && path.find_first_of("@/") == std::string::npos &&
      !fs::exists(path, missing)) {
    fail(ErrorKind::io, "there is no file {0}; a server is named as redis://{0}", path);
  }
  if (path != "-" && fs::is_directory(path, missing)) return open_folder(path, stop, warnings);
  return is_manifest(path) ? open_aof(path) : std::vector{open_input(path)};
}

}  // namespace rdbkit::source
