#pragma once

#include <map>
#include <string>

#include "rdbkit/command/command_chunker.h"
#include "shard_context.h"

namespace rdbkit::sync {

/// Scripts by their SHA-1, so that EVALSHA can go as EVAL to a master that has never seen them.
class ScriptCache {
 public:
  void add(std::string_view body);
  /// nullptr if it is unknown.
  [[nodiscard]] const Buffer* find(std::string_view script_id) const;

 private:
  std::map<std::string, Buffer, std::less<>> bodies_;
  std::size_t total_bytes_ = 0;
};

/// Runs FUNCTION or SCRIPT on every master, in a way that can be repeated. The job changes only the libraries
/// that it has loaded; a pre-existing one follows the rule of a snapshot. Returns false if nothing was to be
/// done.
bool apply_code_command(const command::SourceCommand& source, const ShardContext& shard,
                        ScriptCache& scripts);

}  // namespace rdbkit::sync
