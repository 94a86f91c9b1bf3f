#include "plan_executor.h"

#include <algorithm>
#include <utility>

#include "rdbkit/base/text.h"
#include "rdbkit/command/database_commands.h"
#include "rdbkit/target/preflight.h"
#include "shard_keys.h"

namespace rdbkit::sync {
namespace {

using command::CommandInfo;
using command::CommandKind;
using command::KeyAccess;
using command::Plan;
using source::CommandReader;

// DEL and PFCOUNT may name keys that the source lacks, and nothing is known of other commands' keys.
bool creates_written_keys(const Plan& plan) {
  const CommandInfo& info = *plan.commands().back().info;
  return info.kind == CommandKind::data && (!info.splits_by_key() || info.item_size != 1);
}

}  // namespace

bool includes_lost_keys(const rdb::LossCounts& losses) {
  using enum rdb::Loss;
  return losses[stream] + losses[array] + losses[vector_set] + losses[module_value] > 0;
}

PlanExecutor::PlanExecutor(const ShardContext& shard, ShardKnowledge& knowledge)
    : shard_(shard),
      knowledge_(knowledge),
      checkpoint_(shard.committer.checkpoint()),
      planner_(
          shard.job.make_scope(),
          {shard.destination.abilities().conversion(shard.job.settings.target), shard.is_target_cluster(),
           shard.destination.abilities().max_argument_bytes, knowledge.rejected_commands},
          {.can_resync = shard.is_live(),
           .expiry =
               checkpoint_.phase == Checkpoint::Phase::finishing ? command::ExpiryPolicy() : shard.job.expiry,
           .has_lost_keys = includes_lost_keys(checkpoint_.losses) ||
                            includes_lost_keys(shard.job.state.get_record().snapshot_losses),
           .get_execution_time_ms = [this] { return shard_.log.get_execution_time_ms(current_offset_); },
           .find_unknown_keys = [this](const resp::Command& command) { return find_unknown_keys(command); }},
          shard.job.environment.spool),
      ownership_(shard),
      loops_(shard.job.state.get_record().source_registry, shard.job.state.get_record().uid, shard.client),
      claims_(shard),
      expiry_guard_(shard.job.ttl_names) {
  if (const source::Feed* const feed = shard.log.get_feed())
    expiry_guard_.set_grace(get_expiry_policy().delay_ms,
                            shard.destination.servers().clock_lead_ms() - feed->clock_lead_ms());
  update_registration();
}

void PlanExecutor::update_registration() {
  if (const source::Feed* const feed = shard_.log.get_feed()) {
    std::set<std::string> upstream_ids = loops_.get_upstream_ids();
    upstream_ids.insert(feed->replid());
    registry_ = shard_.job.state.register_job(shard_.client, upstream_ids);
  } else {
    registry_ = read_registry(shard_.client);
  }
  has_other_jobs_ = !shard_.job.state.get_other_scopes(registry_, true).empty();
}

// Whether the target holds all that the source has and nothing else, so that a command can run there unseen.
bool PlanExecutor::is_exclusive() {
  return planner_.scope().is_identity() && !shard_.is_target_cluster() && checkpoint_.slots.none() &&
         !has_other_jobs_ && !loops_.has_loop() && !ownership_.is_active() && !shard_.dirty_keys.is_active();
}

std::optional<command::KeyIndexes> PlanExecutor::find_unknown_keys(const resp::Command& command) {
  // That spares the server a query for each command of a module.
  if (is_exclusive() && !expiry_guard_.is_late() && !knowledge_.rejected_commands.contains(command.word(0)))
    return std::nullopt;
  if (shard_.is_live()) return shard_.log.get_key_copier().find_keys(command);
  return source::query_command_keys(shard_.client.at(shard_.destination.servers().owner(0)), command);
}

std::uint64_t PlanExecutor::begin_batch(std::uint64_t end) {
  source::Feed* const feed = shard_.log.get_feed();
  if (feed == nullptr) return end;
  BatchCommitter& committer = shard_.committer;
  const source::StreamPosition begin = checkpoint_.position;
  committer.batch().valid_until_ms = expiry_guard_.begin_batch(feed->timeline().ran_after_ms(begin.offset));
  const bool checks_ttls = expiry_guard_.is_late() && (checkpoint_.has_ttls || checkpoint_.has_field_ttls);
  if (!checks_ttls && !ownership_.needs_lookahead()) [[likely]]
    return end;

  constexpr std::uint64_t kMaxLookaheadBytes = limits::kMiB;
  committer.drain();
  if (checks_ttls) committer.batch().valid_until_ms = expiry_guard_.begin_batch(0);
  const std::uint64_t limit = std::min(end, begin.get_applied_offset() + kMaxLookaheadBytes);
  shard_.log.replay(begin, UINT64_MAX, [&](const CommandReader& in) {
    for (const KeyAccess& key : planner_.list_keys(in.current())) {
      // A database that the target lacks is reported with its command.
      if (!key.target || !checked_dbs_.contains(key.target->db)) continue;
      if (checks_ttls) expiry_guard_.enqueue_key(*key.target);
      if (ownership_.needs_lookahead()) ownership_.enqueue_key(key.source, *key.target);
    }
    end = in.offset();
    return end < limit;
  });
  expiry_guard_.query_ttls(shard_.client);
  ownership_.query_enqueued_keys();
  return end;
}

bool PlanExecutor::execute(const CommandReader& in) {
  const command::SourceCommand& source = in.current();
  bool continues_batch = true;
  if (source.info->kind == CommandKind::transaction) {
    begin_transaction(in);
  } else if (source.info->kind != CommandKind::control) {
    current_offset_ = in.offset();
    shard_.log.reject_resharding(source);
    planner_.context().has_field_ttls = checkpoint_.has_field_ttls;
    const Plan& plan = planner_.plan(source);
    if (plan.action == Plan::Action::fail) fail_plan(plan);
    if (plan.action == Plan::Action::drop ||
        (is_returned_transaction_ && source.info->kind == CommandKind::message)) {
      drop(source, plan, !in.is_partial());
    } else if (plan.action == Plan::Action::barrier) {
      continues_batch = run_barrier(in);
    } else {
      if (is_returned_transaction_) LoopDetector::fail_loop();
      plan.action == Plan::Action::send ? send(plan, in) : schedule_resync(plan, in.offset());
      record_write(in);
    }
  }
  in.advance(checkpoint_.position);
  return continues_batch;
}

void PlanExecutor::begin_transaction(const CommandReader& in) {
  transaction_slot_.reset();
  is_returned_transaction_ =
      in.is_in_transaction() && loops_.has_loop() &&
      loops_.is_returned_transaction(shard_.log, checkpoint_.position, shard_.job.environment.stop);
}

void PlanExecutor::drop(const command::SourceCommand& source, const Plan& plan, bool is_last_chunk) {
  count_losses(plan);
  const std::string_view key = plan.keys.empty() ? "" : plan.keys.front().source.key;
  if (key == JobKeys::kRegistry && source.db == 0 && shard_.is_live()) {
    const std::string value = source.info->name == "set" ? source.command.text(2) : "";
    loops_ = LoopDetector(value, shard_.job.state.get_record().uid, shard_.client);
    shard_.job.state.update_record(shard_.client, [&](JobRecord& record) { record.source_registry = value; });
    // The open batch may depend on the registry's last value.
    shard_.committer.commit_and_drain();
    update_registration();
  }
  // A later run with -r must know where the skipped keys are.
  if (!plan.keys.empty() && get_conflict_mode(shard_.job.settings) == ConflictMode::skip &&
      planner_.scope().covers_db(source.db) && !std::ranges::contains(checkpoint_.source_dbs, source.db))
    checkpoint_.source_dbs.push_back(source.db);
  // Other jobs' checkpoints are not counted, so that two jobs that face each other go quiet.
  const bool is_internal = filter::is_internal_key(key) || source.command.view(1) == "__sentinel__:hello";
  if (is_last_chunk && !is_internal) ++shard_.committer.batch().counters.commands_filtered;
}

void PlanExecutor::count_losses(const Plan& plan) {
  constexpr std::size_t kMaxRememberedKeys = 100'000;
  if (plan.loses_key) [[unlikely]] {
    planner_.context().has_lost_keys = true;
    if (lost_key_hashes_.size() == kMaxRememberedKeys) lost_key_hashes_.clear();
    if (!lost_key_hashes_.insert(std::hash<std::string>()(plan.keys.front().source.encode())).second) return;
  }
  shard_.committer.batch().counters.losses += plan.losses;
}

void PlanExecutor::record_write(const CommandReader& in) {
  const CommandInfo& info = *in.current().info;
  checkpoint_.position.last_write_offset = in.offset();
  if (!in.is_partial()) ++shard_.committer.batch().counters.commands_written;
  if (info.kind == CommandKind::message) return;
  // A server replicates expiry and eviction in these forms.
  const bool is_deletion =
      (info.effect == command::KeyEffect::remove && in.current().command.size() == 2) || info.name == "hdel";
  (is_deletion ? knowledge_.last_deletion_offset : knowledge_.last_update_offset) = in.offset();
}

// A SELECT that failed in a transaction would send the commands after it to another database.
void PlanExecutor::record_db(std::uint64_t source_db) {
  if (source_db == last_recorded_db_) [[likely]]
    return;
  const std::uint64_t target_db = planner_.scope().map_db(source_db);
  if (!checked_dbs_.contains(target_db)) check_database(target_db, {}, shard_.client);
  checked_dbs_.insert(target_db);
  if (!std::ranges::contains(checkpoint_.source_dbs, source_db)) checkpoint_.source_dbs.push_back(source_db);
  last_recorded_db_ = source_db;
}

bool PlanExecutor::run_barrier(const CommandReader& in) {
  const command::SourceCommand& source = in.current();
  const CommandKind kind = source.info->kind;
  const bool is_slot_flush = kind == CommandKind::cluster && find_flushed_slots(*source.info, source.command);
  if (kind == CommandKind::cluster && !is_slot_flush) return true;
  if ((kind == CommandKind::flush || is_slot_flush) && shard_.job.settings.stops_on_flush) {
    shard_.job.state.update_record(shard_.client,
                                   [](JobRecord& record) { record.is_stopped_at_flush = true; });
    fail(ErrorKind::unsupported,
         "the source was flushed, and --stop-on-flush keeps that from the target; resume without that option "
         "to apply the "
         "flush, or with --finish --allow-loss to finish before it");
  }
  if (kind == CommandKind::swap_db &&
      find_mapping_conflict(source, planner_.scope(), &checkpoint_.source_dbs).empty()) {
    for (const std::uint64_t db : command::get_swapped_dbs(source.command)) record_db(db);
  }
  // A replay has checked that both databases hold only its own keys.
  const bool is_checked_swap = kind == CommandKind::swap_db && !shard_.is_live();
  if (is_checked_swap || ((kind == CommandKind::flush || kind == CommandKind::swap_db) && is_exclusive())) {
    forward_barrier(in);
    return true;
  }

  shard_.committer.commit_and_drain();
  if (kind == CommandKind::code) {
    if (apply_code_command(source, shard_, knowledge_.scripts)) {
      record_write(in);
    } else {
      ++shard_.committer.batch().counters.commands_filtered;
    }
    return false;
  }
  DatabaseBarrier barrier(shard_, ownership_, loops_, source, in.offset());
  shard_.dirty_keys.invalidate_copies(in.offset());
  if (kind == CommandKind::swap_db) {
    barrier.swap_databases();
  } else if (kind != CommandKind::unknown) {
    barrier.flush();
  } else if (barrier.has_foreign_keys()) {
    if (!shard_.job.settings.target.allow_loss) {
      fail(ErrorKind::loss,
           "it is unknown and names no keys, so it could change the target's data outside the job; "
           "--allow-loss skips it");
    }
    ++shard_.committer.batch().counters.losses[rdb::Loss::unapplied_write];
    return false;
  } else {
    forward_barrier(in);
    return false;
  }
  record_write(in);
  return false;
}

// The command may delete the job's state, or move it to another database.
void PlanExecutor::forward_barrier(const CommandReader& in) {
  const command::SourceCommand& source = in.current();
  BatchCommitter& committer = shard_.committer;
  const bool is_unknown = source.info->kind == CommandKind::unknown;
  if (source.info->name == "flushdb" || (is_unknown && planner_.scope().covers_db(source.db)))
    record_db(source.db);
  const std::uint64_t db =
      source.info->name == "flushdb" || is_unknown ? planner_.scope().map_db(source.db) : 0;
  if (shard_.is_target_cluster()) {
    broadcast(source);
  } else {
    if (!checked_dbs_.contains(db)) check_database(db, {}, shard_.client);
    Arena arena;
    committer.commands().add(map_db_arguments(source, planner_.scope(), arena), in.offset(), db, 0);
    committer.protect_state(registry_);
  }
  if (is_unknown) {
    checkpoint_.has_ttls = true;
    store_shard_keys(shard_);
  }
  std::array dbs = command::get_swapped_dbs(source.command);
  for (std::uint64_t& swapped_db : dbs) swapped_db = planner_.scope().map_db(swapped_db);
  if (source.info->kind == CommandKind::swap_db && std::ranges::contains(dbs, 0)) {
    const JobKeys& keys = shard_.job.state.keys();
    committer.commands().add({"DEL", keys.checkpoint(shard_.index), keys.owner(), keys.record(),
                              keys.key_set(), std::string(JobKeys::kRegistry)},
                             in.offset(), dbs[0] + dbs[1], 0);
  }
  record_write(in);
}

void PlanExecutor::broadcast(const command::SourceCommand& source) {
  std::vector<std::string_view> arguments(source.command.size());
  for (std::size_t index = 0; index < arguments.size(); ++index)
    arguments[index] = source.command.view(index);
  target::Client& client = shard_.client;
  client.select(planner_.scope().map_db(source.db));
  for (const std::size_t master : client.servers().masters()) {
    if (const resp::Reply reply = client.call(master, arguments); reply.is_error())
      client.at(master).fail_reply("it", reply);
  }
  client.select(0);
  shard_.job.state.write_fixed_keys(registry_, [&](std::vector<std::string> command, std::uint16_t /*slot*/) {
    client.require_for_key(std::move(command));
  });
}

void PlanExecutor::send(const Plan& plan, const CommandReader& in) {
  const CommandInfo& info = *in.current().info;
  for (const KeyAccess& key : plan.keys) record_db(key.source.db);
  if (info.kind == CommandKind::script || info.kind == CommandKind::unknown) {
    record_db(in.current().db);
    // It may set TTLs that we cannot see.
    checkpoint_.has_ttls = true;
  }
  if (reads_stale_keys(plan, in)) return schedule_resync(plan, in.offset());
  if (claims_.is_needed() && info.name == "xclaim") [[unlikely]] {
    const ClaimTranslator::Result result = claims_.translate(plan, in.offset());
    if (result == ClaimTranslator::Result::resync) return schedule_resync(plan, in.offset());
    if (result == ClaimTranslator::Result::applied) return;
  }
  if (ownership_.is_active() && !claim_keys(plan, in)) return schedule_resync(plan, in.offset());
  count_losses(plan);
  record_expiry(plan, info);
  add_commands(plan, in);
}

bool PlanExecutor::reads_stale_keys(const Plan& plan, const CommandReader& in) {
  const CommandInfo& info = *in.current().info;
  if (!plan.names_all_keys && info.kind != CommandKind::unknown && shard_.is_live() &&
      (shard_.dirty_keys.is_active() || ownership_.is_active() ||
       (expiry_guard_.is_late() && !plan.keys.empty())))
    return true;
  bool is_stale = false;
  if (shard_.dirty_keys.is_active()) {
    for (const KeyAccess& key : plan.keys)
      is_stale = shard_.dirty_keys.check(key.source, key.is_written ? in.offset() : 0) || is_stale;
  }
  if (expiry_guard_.is_late()) is_stale = may_read_expired_keys(plan, info) || is_stale;
  // While the job finishes, some TTLs on the target are exact and some are deferred.
  const bool depends_on_ttl = info.transfers_key() || info.expiry == command::ExpiryLayout::field_second;
  return (is_stale && !plan.overwrites_keys) ||
         (depends_on_ttl && checkpoint_.phase == Checkpoint::Phase::finishing);
}

bool PlanExecutor::may_read_expired_keys(const Plan& plan, const CommandInfo& info) {
  // The result of any hash command but these depends on whether a field has expired.
  const bool reads_field = info.type == rdb::Type::hash && info.item_size == 0 && checkpoint_.has_field_ttls;
  bool may_have_expired = false;
  for (const KeyAccess& key : plan.keys) {
    if (!key.target) continue;
    if (plan.overwrites_keys) expiry_guard_.record_overwrite(*key.target);
    may_have_expired = may_have_expired || expiry_guard_.may_have_expired(*key.target) ||
                       (reads_field && shard_.job.ttl_names.may_contain(key.target->key));
  }
  return may_have_expired;
}

// Returns false if the command would read or delete a key that is not its own.
bool PlanExecutor::claim_keys(const Plan& plan, const CommandReader& in) {
  using Owner = KeyOwnership::Owner;
  const bool creates_keys = creates_written_keys(plan);
  const auto is_pending = [&](const KeyAccess& key) {
    return key.target && !shard_.committer.is_applied(key.target->key, in.offset());
  };
  for (const KeyAccess& key : plan.keys) {
    if (!key.target || !is_pending(key)) continue;
    const Owner owner = ownership_.find_owner(key.source, *key.target);
    if (owner == Owner::same_key) continue;
    if (!key.is_written || !creates_keys) return false;
    ownership_.check_write(key.source, *key.target, owner);
    // Another shard may be about to read the list of pre-existing keys again.
    if (!planner_.scope().is_primary_name(key.source.key, key.target->key)) return false;
  }
  const bool deletes_keys = plan.commands().back().info->effect == command::KeyEffect::remove;
  for (const KeyAccess& key : plan.keys) {
    if (!key.target || !key.is_written || !is_pending(key)) continue;
    // The source had no such key before this command, or it would not be listed.
    if (shard_.job.state.preexisting_keys().contains(*key.target))
      shard_.committer.commands().add({"DEL", std::string(key.target->key)}, in.offset(), key.target->db,
                                      slot_of(key.target->key));
    deletes_keys ? ownership_.record_deletion(*key.target) : ownership_.record_write(key.source, *key.target);
  }
  return true;
}

void PlanExecutor::record_expiry(const Plan& plan, const CommandInfo& info) {
  TtlBloomFilter& ttl_names = shard_.job.ttl_names;
  for (const KeyAccess& key : plan.keys) {
    if (!key.target || (!plan.key_expire_at_ms && !plan.field_expire_at_ms)) break;
    if (plan.key_expire_at_ms) expiry_guard_.record_expiry(*key.target, *plan.key_expire_at_ms);
    if (plan.field_expire_at_ms) ttl_names.add(key.target->key);
  }
  checkpoint_.has_ttls = checkpoint_.has_ttls || plan.key_expire_at_ms;
  checkpoint_.has_field_ttls = checkpoint_.has_field_ttls || plan.field_expire_at_ms;
  if (!info.transfers_key() || plan.keys.size() != 2) return;
  const std::optional<KeyName>& from = plan.keys.front().target;
  if (const std::optional<KeyName>& to = plan.keys.back().target;
      from && to && ttl_names.may_contain(from->key))
    ttl_names.add(to->key);
}

void PlanExecutor::add_commands(const Plan& plan, const CommandReader& in) {
  BatchCommitter& committer = shard_.committer;
  const bool is_cluster = shard_.is_target_cluster();
  const command::SourceCommand& source = in.current();
  if (source.info->kind == CommandKind::unknown && !plan.names_all_keys) committer.protect_state(registry_);
  if (source.info->name == "eval") knowledge_.scripts.add(source.command.view(1));
  const Buffer* const script =
      source.info->name == "evalsha" ? knowledge_.scripts.find(source.command.view(1)) : nullptr;
  if (plan.crosses_slots && !in.is_in_transaction()) ++committer.batch().counters.commands_split;

  for (const command::PlannedCommand& planned : plan.commands()) {
    const std::uint16_t slot = is_cluster ? slot_of(planned.routing_key) : 0;
    if (script == nullptr) [[likely]] {
      committer.commands().add(planned.command, in.offset(), plan.target_db, slot);
    } else {
      const Buffer name("eval");
      resp::Command with_body = planned.command;
      with_body.replace(0, name.view());
      with_body.replace(1, script->view());
      committer.commands().add(with_body, in.offset(), plan.target_db, slot);
    }
    if (!is_cluster || !in.is_in_transaction() || transaction_slot_ == kSlotCount) continue;
    const bool splits = transaction_slot_.value_or(slot) != slot;
    transaction_slot_ = splits ? kSlotCount : slot;
    if (splits) ++committer.batch().counters.commands_split;
  }
}

void PlanExecutor::schedule_resync(const Plan& plan, std::uint64_t offset) {
  if (!shard_.is_live()) fail_plan(plan);
  if (plan.keys.empty())
    fail(ErrorKind::unsupported, "it cannot be sent as it is, and names no keys that could be copied");
  if (plan.crosses_slots) ++shard_.committer.batch().counters.commands_split;
  for (const KeyAccess& key : plan.keys) {
    if (!key.target || !key.is_written) continue;
    // With a filter on type or TTL, the key may turn out not to be covered.
    if (!planner_.scope().rules().judges_content()) record_db(key.source.db);
    if (!std::ranges::contains(checkpoint_.source_dbs, key.source.db))
      checkpoint_.source_dbs.push_back(key.source.db);
    shard_.dirty_keys.add(key.source, offset);
  }
}

}  // namespace rdbkit::sync
