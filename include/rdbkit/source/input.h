#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/base/clock.h"
#include "rdbkit/base/slot.h"
#include "rdbkit/io/byte_source.h"
#include "rdbkit/io/spool.h"

namespace rdbkit::source {

/// What to read of a live server, where less than all is wanted. It is then always scanned.
struct ScanChoice {
  /// If set, it names the only keys to read in a database, each once. Called from any thread.
  std::function<void(std::uint64_t db, const std::function<void(std::string_view)>& handler)> keys{};
  /// Only the keys that expire, each as an empty string, and perhaps more than once. Throws a refused Error
  /// if the server hides some.
  bool only_deadlines = false;
  /// With that, all hashes too, as they are.
  bool with_hashes = false;
  /// If set, only the keys of this database, and no libraries.
  std::optional<std::uint64_t> db{};
  /// More words for SCAN, such as its MATCH.
  std::vector<std::string> options{};
  /// Whether it is a loss Error if the server has libraries, and will not give them.
  bool needs_libraries = false;
};

/// What sources work with. All of it must outlive them.
struct Environment {
  io::Spool& spool;
  const Stop& stop;
  /// Told, again and again, what the job is waiting for.
  std::function<void(const std::string&)> on_waiting = [](const std::string& /*what*/) {};
  ScanChoice choice{};
};

/// One run of bytes that holds a dump, commands, or both: a file, a pipe, or one server's snapshot.
struct Input {
  std::string name;
  /// Set if it is a file or a pipe; `-` is stdin.
  std::optional<std::string> path;
  /// Set if it can be read more than once. It stays open, so a file that is replaced meanwhile does no harm.
  std::optional<io::ByteSource::Seekable> file;
  /// Set for a snapshot that is arriving, with the version in its header.
  std::shared_ptr<io::ByteSource> arriving;
  std::optional<int> version;
  /// Set for a server that tells its time.
  std::optional<ClockSample> server_clock;

  /// Part of an AOF: commands that follow the input before.
  bool is_increment = false;
  /// Part of an AOF: the base that its manifest names, which may be commands too.
  bool is_base = false;
  bool has_increments = false;
  /// A cluster's shard: the slots that it owns.
  std::shared_ptr<const SlotSet> slots;

  [[nodiscard]] std::shared_ptr<io::ByteSource> open(const Stop& stop) const {
    if (file) return io::open_source(*file, stop);
    return arriving ? arriving : io::open_source(path.value_or(name), stop);
  }
};

/// Whether a file is named like a dump or an AOF, or begins like a dump.
[[nodiscard]] bool is_dump(const std::string& path, const Stop& stop);

/// The inputs that a path stands for: a file, `-`, an AOF's manifest or folder, or a folder of dumps, which
/// are taken in the order of their names. Throws an Error for what is missing.
[[nodiscard]] std::vector<Input> find_files(const std::string& path, const Stop& stop,
                                            std::vector<std::string>& warnings);

}  // namespace rdbkit::source
