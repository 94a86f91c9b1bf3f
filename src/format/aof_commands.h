#pragma once

#include <optional>

#include "rdbkit/command/command_planner.h"
#include "rdbkit/command/deferred_keys.h"
#include "rdbkit/format/format.h"

namespace rdbkit::format {

/// Writes an AOF's commands for `redis-cli --pipe`. It cannot query the receiving server, so it throws an
/// Error at a command that could reach keys outside the job's scope. For one thread.
class AofCommandWriter {
 public:
  /// The context's members and `deferred_keys` must outlive it.
  AofCommandWriter(const Context& context, command::DeferredKeyBatch& deferred_keys)
      : settings_(context.settings), spool_(context.spool), deferred_keys_(deferred_keys) {}

  void write(const rdb::Record& record, const convert::Target& target, flow::Tally& tally, Outlet& out);

 private:
  /// These return whether they have written anything.
  bool write_chunk(const command::SourceCommand& source, command::CommandPlanner& planner, flow::Tally& tally,
                   Outlet& out);
  bool write_barrier(const command::SourceCommand& source, const filter::KeyScope& scope, Outlet& out);
  bool write_code_command(const command::SourceCommand& source, const convert::Target& target,
                          flow::Tally& tally, Outlet& out) const;

  const Settings& settings_;
  io::Spool& spool_;
  command::DeferredKeyBatch& deferred_keys_;
  std::unique_ptr<command::CommandPlanner> planner_;
  std::string dialect_name_;
};

}  // namespace rdbkit::format
