#include "aof_checker.h"

#include <algorithm>
#include <utility>

#include "apply/plan_executor.h"
#include "rdbkit/base/text.h"
#include "rdbkit/command/database_commands.h"
#include "rdbkit/command/library_change.h"
#include "rdbkit/command/name_collisions.h"
#include "rdbkit/convert/command.h"
#include "rdbkit/flow/each_record.h"
#include "rdbkit/source/duplicates.h"
#include "rdbkit/target/preflight.h"

namespace rdbkit::sync {

using command::CommandKind;
using command::Plan;
using rdb::Record;
using target::OnExisting;

AofChecker::AofChecker(const AofReplay::Source& source, target::Destination& destination,
                       const source::Environment& environment, command::ExpiryPolicy expiry,
                       PreexistingKeys& preexisting_keys)
    : source_(source),
      destination_(destination),
      environment_(environment),
      preexisting_keys_(preexisting_keys),
      is_target_empty_(!holds_keys(destination.client())),
      planner_(
          filter::KeyScope(source.rules),
          {destination.abilities().conversion(destination.settings()), destination.servers().is_cluster(),
           destination.abilities().max_argument_bytes},
          {.expiry = expiry,
           .has_lost_keys = includes_lost_keys(source.inventory.tally.losses),
           .get_execution_time_ms = unix_time_ms,
           .find_unknown_keys = [this](const resp::Command& command) { return find_unknown_keys(command); }},
          environment.spool),
      existing_keys_(source.name, rdb::Family::redis, environment) {}

std::optional<command::KeyIndexes> AofChecker::find_unknown_keys(const resp::Command& command) {
  if (is_target_empty_ && planner_.scope().is_identity() && !destination_.servers().is_cluster())
    return std::nullopt;
  std::optional<command::KeyIndexes> indexes;
  target::Client& client = destination_.client();
  try {
    client.retry(
        [&] { indexes = source::query_command_keys(client.at(destination_.servers().owner(0)), command); });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::refused) throw;
    fail(ErrorKind::unsupported,
         "the keys of the command {} are not known: {}; --base-only leaves out all commands",
         printable(command.word(0)), error.cause());
  }
  return indexes;
}

void AofChecker::list_names(source::ScratchDump& names) {
  filter::KeyScope& scope = planner_.scope();
  Arena arena;
  flow::EachRecord lister([&](const flow::Batch& batch, const Record& record, flow::Tally& /*tally*/) {
    arena.clear();
    if (record.kind == Record::Kind::key && !scope.judge(record, *batch.source))
      names.add_name(scope.map_db(record.db),
                     scope.map_key(record.db, record.key, arena).value_or(record.key));
    if (record.kind != Record::Kind::command) return;
    command::for_each_chunk(
        record.stored, record.db, [&](const command::SourceCommand& source, bool /*is_last*/) {
          const bool is_excluded = scope.classify_type(source.info->type) == filter::Coverage::excluded;
          for (const command::KeyAccess& key : planner_.list_keys(source)) {
            if (key.target && !is_excluded) names.add_name(key.target->db, key.target->key);
          }
        });
  });
  source_.records.run("listing", lister);
}

void AofChecker::check_names() {
  const target::Settings& settings = destination_.settings();
  if (source_.rules.renames()) {
    counts_.duplicate_keys =
        resolve_name_collisions(source_.records, planner_, settings.on_duplicate,
                                "--on-duplicate first or last keeps one of them", environment_.spool);
  }
  if (is_target_empty_) return;

  source::ScratchDump names(source_.name, rdb::Family::redis, environment_);
  list_names(names);
  source::DuplicateFinder repeats(flow::OnDuplicate::first, environment_.spool);
  flow::Passes unique_names = names.passes(nullptr, source_.records.drive);
  unique_names.run("checking", repeats);
  unique_names.open = [&, open = unique_names.open] { return repeats.without_duplicates(open()); };
  std::uint64_t& count =
      settings.on_existing_key == OnExisting::replace ? counts_.keys_replaced : counts_.existing_keys;
  std::string example;
  const auto on_existing = [&](const flow::Batch& /*batch*/, const Record& key) {
    if (count++ == 0) example = printable_key(key.key);
    StateChanges unstored;
    if (settings.on_existing_key == OnExisting::skip) preexisting_keys_.add({key.db, key.key}, unstored);
    existing_keys_.add_name(key.db, key.key);
  };
  destination_.visit(unique_names, {.purpose = target::Task::Purpose::find, .on_existing = on_existing});
  if (count > 0 && settings.on_existing_key == OnExisting::fail) {
    fail(ErrorKind::exists,
         "{} of the AOF's keys exist on the target already, such as \"{}\", and its commands would change "
         "them; -r replaces "
         "them, and --skip-existing keeps them",
         count, example);
  }
  if (!preexisting_keys_.empty()) {
    planner_.scope().add_skip_predicate(
        [&keys = preexisting_keys_](KeyName /*source*/, KeyName target) { return keys.contains(target); });
  }
}

void AofChecker::delete_existing_keys() {
  if (counts_.keys_replaced > 0)
    destination_.visit(existing_keys_.passes(nullptr, source_.records.drive),
                       {.purpose = target::Task::Purpose::remove});
}

void AofChecker::record_db(std::uint64_t source_db) {
  if (std::ranges::contains(source_dbs_, source_db)) return;
  check_database(planner_.scope().map_db(source_db), {}, destination_.client());
  source_dbs_.push_back(source_db);
}

void AofChecker::check_key(const flow::Batch& batch, const Record& key, command::DeferredKeyBatch& deferred) {
  filter::KeyScope& scope = planner_.scope();
  if (scope.judge(key, *batch.source)) return;
  record_db(key.db);
  if (base_dbs_.size() != source_dbs_.size()) base_dbs_ = source_dbs_;
  const bool has_field_ttls =
      key.type == rdb::Type::ttlhash && destination_.abilities().dialect.has_field_ttls();
  if (!key.expires() && !has_field_ttls) return;
  Arena arena;
  const KeyName target = {scope.map_db(key.db), scope.map_key(key.db, key.key, arena).value_or(key.key)};
  deferred.add_key(target, planner_.context().expiry.defer(has_field_ttls ? 0 : key.expire_at_ms),
                   has_field_ttls);
}

// Returns whether it will be applied.
bool AofChecker::check_command(const command::SourceCommand& source, command::DeferredKeyBatch& deferred) {
  const Plan& plan = planner_.plan(source);
  if (!plan.loses_key ||
      lost_key_hashes_.insert(std::hash<std::string>()(plan.keys.front().source.encode())).second)
    counts_.losses += plan.losses;
  if (plan.loses_key) planner_.context().has_lost_keys = true;
  if (plan.action == Plan::Action::drop) return false;
  if (plan.action == Plan::Action::barrier) {
    check_barrier(source, deferred);
    return true;
  }
  if (plan.action != Plan::Action::send) fail_plan(plan);
  for (const command::KeyAccess& key : plan.keys) record_db(key.source.db);
  if (!plan.names_all_keys && plan.keys.empty()) {
    record_db(source.db);
    reaches_all_keys_ = !is_target_empty_;
    if (reaches_all_keys_) whole_db_command_ = upper_case(source.command.word(0));
  }
  deferred.add_command(plan);
  if (source.info->kind != CommandKind::message &&
      plan.commands().back().info->effect != command::KeyEffect::remove)
    ++key_write_count_;
  return true;
}

void AofChecker::check_barrier(const command::SourceCommand& source, command::DeferredKeyBatch& deferred) {
  const CommandKind kind = source.info->kind;
  if (source.info->name == "function")
    command::LibraryChange::parse(source.command)
        .remove_unloadable(destination_.abilities().conversion(destination_.settings()), counts_.losses);
  if (kind == CommandKind::code ||
      (kind == CommandKind::cluster && !find_flushed_slots(*source.info, source.command)))
    return;
  whole_db_command_ = upper_case(source.command.word(0));
  std::string_view conflict = find_mapping_conflict(source, planner_.scope(), &source_dbs_);
  if (source.info->name == "flushdb" && !std::ranges::contains(source_dbs_, source.db)) conflict = "";
  if (kind == CommandKind::swap_db && conflict.empty() && destination_.servers().is_cluster())
    conflict = "a cluster has no SWAPDB";
  if (!conflict.empty()) fail(ErrorKind::unsupported, "{}; --base-only leaves out all commands", conflict);
  reaches_all_keys_ = reaches_all_keys_ || kind == CommandKind::unknown;
  if (kind != CommandKind::swap_db) return;
  const auto dbs = command::get_swapped_dbs(source.command);
  for (const std::uint64_t db : dbs) {
    record_db(db);
    swapped_target_dbs_.insert(planner_.scope().map_db(db));
  }
  deferred.add_swap(planner_.scope().map_db(dbs[0]), planner_.scope().map_db(dbs[1]));
}

void AofChecker::check_commands(io::StreamLog& log, command::DeferredKeys& deferred_keys) {
  Outlet out(limits::kBatchBytes, [&](PaddedView bytes) { log.append(bytes); });
  command::DeferredKeyBatch deferred;
  std::optional<std::uint64_t> selected_db;
  flow::EachRecord reader([&](const flow::Batch& batch, const Record& record, flow::Tally& /*tally*/) {
    if (record.kind == Record::Kind::key) check_key(batch, record, deferred);
    if (record.kind == Record::Kind::command) {
      bool is_applied = false;
      command::for_each_chunk(
          record.stored, record.db, [&](const command::SourceCommand& source, bool /*is_last*/) {
            try {
              is_applied = check_command(source, deferred) || is_applied;
            } catch (const Error& error) {
              if (error.kind() == ErrorKind::link || error.kind() == ErrorKind::interrupted) throw;
              throw locate_error(error, source);
            }
          });
      if (record.key != "multi" && record.key != "exec")
        ++(is_applied ? counts_.commands_written : counts_.commands_filtered);
      if (std::exchange(selected_db, record.db) != record.db)
        convert::write_command(out, "select", record.db);
      record.stored.append_to(out);
    }
    deferred_keys.merge(deferred);
  });
  source_.records.run("checking commands", reader);
  out.flush();
  if (!whole_db_command_.empty()) check_other_keys();
}

// A flush, a swap or an unknown command would reach keys that the AOF has not written.
void AofChecker::check_other_keys() {
  if (source_.has_other_sources)
    fail(ErrorKind::unsupported, "the AOF has {}, which would reach the keys of the other sources",
         whole_db_command_);
  if (is_target_empty_) return;
  io::DiskMap replaced_keys(environment_.spool, 8 * limits::kMiB);
  flow::EachRecord lister([&](const flow::Batch& /*batch*/, const Record& key, flow::Tally& /*tally*/) {
    if (key.kind == Record::Kind::key) replaced_keys.assign(KeyName{key.db, key.key}.encode());
  });
  if (counts_.keys_replaced > 0) existing_keys_.passes(nullptr, source_.records.drive).run("listing", lister);

  filter::Rules all_keys;
  all_keys.drops_internal_keys = true;
  filter::KeyScope whole_target(all_keys);
  filter::KeyScope scope(source_.rules);
  const bool skips = destination_.settings().on_existing_key == OnExisting::skip;
  const bool scans_all = reaches_all_keys_ || !swapped_target_dbs_.empty();
  scan_target(scans_all ? whole_target : scope, destination_.client(),
              [&](std::uint64_t db, std::vector<TargetKey>& keys) {
                read_key_content(scope, {}, db, keys, destination_.client());
                for (const TargetKey& key : keys) {
                  const KeyName target = {db, key.name};
                  const bool is_always_reached = reaches_all_keys_ || swapped_target_dbs_.contains(db);
                  if (replaced_keys.contains(target.encode()) ||
                      (!is_always_reached && !is_covered_by_any({&scope, 1}, db, key)))
                    continue;
                  if (is_always_reached || !skips) {
                    fail(ErrorKind::exists,
                         "the AOF has {}, which would reach other keys that exist on the target, such as "
                         "\"{}\" in db {}",
                         whole_db_command_, printable_key(key.name), db);
                  }
                  StateChanges unstored;
                  preexisting_keys_.add(target, unstored);
                }
              });
}

}  // namespace rdbkit::sync
