#include "aof_commands.h"

#include "rdbkit/command/database_commands.h"
#include "rdbkit/command/library_change.h"
#include "rdbkit/convert/command.h"

namespace rdbkit::format {
namespace {

using command::CommandKind;

[[noreturn]] void reject_command(std::string_view reason) {
  fail(ErrorKind::unsupported, "{}; rmt can apply it, and --base-only leaves out all commands", reason);
}

}  // namespace

void AofCommandWriter::write(const rdb::Record& record, const convert::Target& target, flow::Tally& tally,
                             Outlet& out) {
  if (!planner_ || dialect_name_ != target.dialect.name) {
    dialect_name_ = target.dialect.name;
    // Batches are converted in parallel, so none can know whether an earlier one has lost a key.
    planner_ = std::make_unique<command::CommandPlanner>(
        filter::KeyScope(settings_.rules), command::TargetCapabilities{.server = target},
        command::PlanContext{.expiry = settings_.expiry,
                             .has_lost_keys = target.allow_loss && !target.dialect.is_native(),
                             .get_execution_time_ms = [this] { return settings_.now_ms; }},
        spool_);
  }
  bool is_written = false;
  command::for_each_chunk(record.stored, record.db,
                          [&](const command::SourceCommand& source, bool /*is_last*/) {
                            out.boundary();
                            try {
                              is_written = write_chunk(source, *planner_, tally, out) || is_written;
                            } catch (const Error& error) {
                              if (error.kind() == ErrorKind::unsupported || error.kind() == ErrorKind::loss)
                                throw locate_error(error, source);
                              throw;
                            }
                          });
  ++(is_written ? tally.commands_written : tally.commands_filtered);
}

bool AofCommandWriter::write_chunk(const command::SourceCommand& source, command::CommandPlanner& planner,
                                   flow::Tally& tally, Outlet& out) {
  using Action = command::Plan::Action;
  if (source.info->kind == CommandKind::transaction) {
    source.command.write(out);
    return true;
  }
  if (const auto& target = planner.target().server; target && source.info->kind == CommandKind::code)
    return write_code_command(source, *target, tally, out);
  const command::Plan& plan = planner.plan(source);
  tally.losses += plan.losses;
  if (plan.action == Action::drop) return false;
  if (plan.action == Action::barrier) return write_barrier(source, planner.scope(), out);
  if (plan.action != Action::send) fail_plan(plan);
  deferred_keys_.add_command(plan);
  for (const command::PlannedCommand& planned : plan.commands()) planned.command.write(out);
  return true;
}

bool AofCommandWriter::write_barrier(const command::SourceCommand& source, const filter::KeyScope& scope,
                                     Outlet& out) {
  const filter::Rules& rules = scope.rules();
  if (source.info->kind == CommandKind::cluster) {
    if (find_flushed_slots(*source.info, source.command)) reject_command("it deletes the keys of some slots");
    return false;
  }
  if (source.info->name != "flushdb" && (!rules.dbs.empty() || rules.maps_dbs()))
    reject_command("it reaches other databases");
  if (rules.judges_names() || rules.judges_content() || rules.renames())
    reject_command("it concerns every key");
  if (source.info->kind == CommandKind::swap_db) {
    const auto dbs = command::get_swapped_dbs(source.command);
    deferred_keys_.add_swap(dbs[0], dbs[1]);
  }
  source.command.write(out);
  return true;
}

bool AofCommandWriter::write_code_command(const command::SourceCommand& source, const convert::Target& target,
                                          flow::Tally& tally, Outlet& out) const {
  auto change = source.info->name == "function" ? command::LibraryChange::parse(source.command)
                                                : command::LibraryChange();
  if (change.deletes_all && settings_.rules.drops_keys())
    reject_command("it would delete the receiving server's other libraries");
  if (source.info->name == "script" || target.dialect.is_native()) {
    source.command.write(out);
    return true;
  }
  change.remove_unloadable(target, tally.losses);
  if (change.deletes_all) convert::write_command(out, "function", "flush");
  if (change.deleted_name) convert::write_command(out, "function", "delete", *change.deleted_name);
  for (const std::string& code : change.loaded_codes)
    convert::write_command(out, "function", "load", "replace", code);
  return change.deletes_all || change.deleted_name || !change.loaded_codes.empty();
}

}  // namespace rdbkit::format
