#pragma once

#include "../progress.h"
#include "rdbkit/rows/import.h"
#include "settings.h"

namespace rdbkit::cli::rft {

/// What all imports share: the target or what stands in for it, and the accounts.
class Importer {
 public:
  struct Input {
    std::string name;
    /// Of the bytes that its reader will consume, if that is known.
    std::optional<std::uint64_t> size;
    std::function<std::unique_ptr<rows::Reader>(const Stop&)> open;
  };
  /// What is emptied before the first command.
  struct Clearing {
    std::vector<std::string> keys;
    bool whole_db = false;
  };

  Importer(Session& session, Server server);

  [[nodiscard]] std::uint32_t db() const { return server_.db.value_or(0); }
  /// Connects on its first call.
  [[nodiscard]] target::Destination& destination();
  /// Whom values are converted for.
  [[nodiscard]] convert::Target conversion();
  /// Warns if a set that records are filtered by does not exist.
  void check_sets(const rows::Recipe& recipe);

  /// A failure says how many records were written.
  void run(rows::Mapping& mapping, std::span<const Input> inputs, const Clearing& clearing);

 private:
  [[nodiscard]] bool sends() const { return !arguments_.has("dry-run") && !arguments_.has("out"); }
  [[nodiscard]] std::unique_ptr<rows::CommandSink> open_sink(const rows::Pacing& pacing);
  void clear(const Clearing& clearing, rows::CommandSink& sink);
  void conclude();

  Session& session_;
  const Arguments& arguments_;
  Server server_;
  io::Spool spool_;
  std::optional<target::Destination> destination_;
  std::unique_ptr<io::ByteSink> out_;
  Progress progress_;
};

}  // namespace rdbkit::cli::rft
