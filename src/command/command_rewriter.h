#pragma once

#include "rdbkit/command/command_planner.h"
#include "rdbkit/convert/payload.h"

namespace rdbkit::command {

/// The planner's step that gives a command a form that the target's version accepts from a client, and defers
/// its expiry times.
class CommandRewriter {
 public:
  /// All references must outlive the rewriter. New arguments are stored in `arena`.
  CommandRewriter(convert::Target target, const PlanContext& context, Arena& arena, io::Spool& spool)
      : target_(std::move(target)), context_(context), arena_(arena), spool_(spool) {}

  /// Requires a plan that sends one command. It may change the plan's action.
  void rewrite(Plan& plan);

 private:
  void rewrite_generic(Plan& plan);
  void rewrite_string(Plan& plan);
  void rewrite_hash(Plan& plan);
  void rewrite_hsetex(Plan& plan);
  void rewrite_stream(Plan& plan);
  void rewrite_stream_options(Plan& plan);
  void rewrite_restore(Plan& plan);
  void expand_msetex(Plan& plan);
  void delete_destination_first(Plan& plan);
  void defer_expiry(Plan& plan, PlannedCommand& planned);
  void set_name(PlannedCommand& planned, std::string_view name);
  resp::Command& add_command(Plan& plan, std::string_view name, PaddedView key);

  convert::Target target_;
  const PlanContext& context_;
  Arena& arena_;
  io::Spool& spool_;
  rdb::Scratch scratch_;
  convert::PayloadMaker payloads_{scratch_};
  std::unique_ptr<io::SpillFile> large_payload_;
};

/// Whether it is an XADD that added nothing. Redis 8.8 replicates a duplicate that IDMP has rejected, with
/// its id still `*`.
[[nodiscard]] bool is_rejected_xadd(const resp::Command& command);

}  // namespace rdbkit::command
