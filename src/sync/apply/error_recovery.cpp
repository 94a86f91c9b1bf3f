#include "error_recovery.h"

#include <algorithm>
#include <map>
#include <utility>

#include "../state/stored_fields.h"
#include "rdbkit/net/info.h"
#include "rdbkit/target/refusal.h"

namespace rdbkit::sync {
namespace {

// How many commands have failed on the target's masters, and a hash of the processes that count them.
struct FailureCount {
  std::uint64_t count = 0;
  /// Empty if a master keeps no such count, or will not show it.
  std::string identity;
};

FailureCount query_failure_count(target::Client& client) {
  FailureCount failures;
  std::vector<std::string> run_ids;
  for (const std::size_t master : client.servers().masters()) {
    std::string stats;
    client.retry([&] { stats = client.at(master).ask({"INFO", "commandstats"}).text; });
    if (!stats.contains("failed_calls=")) return {};
    failures.count += net::failed_commands(stats);
    run_ids.emplace_back(net::info_field(client.servers().first_info(master), "run_id"));
  }
  std::ranges::sort(run_ids);
  failures.identity = compute_short_hash(run_ids);
  return failures;
}

}  // namespace

ErrorRecovery::ErrorRecovery(const ShardContext& shard, ShardKnowledge& knowledge)
    : shard_(shard),
      knowledge_(knowledge),
      key_lister_(filter::KeyScope(shard.job.settings.rules), {},
                  {.find_unknown_keys =
                       [&shard](const resp::Command& command) {
                         return shard.is_live() ? std::optional(shard.log.get_key_copier().find_keys(command))
                                                : std::nullopt;
                       }},
                  shard.job.environment.spool) {}

void ErrorRecovery::record_overdue_batches() {
  // Such a batch may be applied until the committer is open again.
  for (const BatchCommitter::SentBatch& batch : shard_.committer.get_unconfirmed()) {
    if (batch.valid_until_ms != INT64_MAX)
      overdue_ranges_.push_back({batch.begin, batch.end, batch.valid_until_ms});
  }
}

void ErrorRecovery::record_lost_replies() {
  has_lost_replies_ = true;
  record_overdue_batches();
}

// `in` is at the failed command, unless that is an internal one.
void ErrorRecovery::classify_reply(const CommandErrors::Command& failure, const std::string& server,
                                   const source::CommandReader* in, std::optional<Error>& transient_error) {
  const resp::Reply reply = resp::Reply::error(failure.reply);
  const Error cause(ErrorKind::refused,
                    fmt::format("{} refused it: {}", server, resp::without_arguments(failure.reply)));
  const Error error = in != nullptr ? shard_.log.locate_error(cause, *in)
                                    : Error(cause.kind(), "a checkpoint: " + cause.cause());
  if (!failure.has_run && (target::is_temporary(reply) || reply.is_error("READONLY"))) {
    shard_.destination.servers().warn_if_full(reply, server);
    transient_error = error;
    return;
  }
  bool can_repair = false;
  if (in != nullptr && failure.has_run) {
    // RENAME of a key that the user has allowed to be lost.
    if (!shard_.is_live() && shard_.job.settings.target.allow_loss && in->current().info->transfers_key() &&
        failure.reply.contains("no such key"))
      return;
    can_repair = !key_lister_.list_keys(in->current()).empty();
  } else if (in != nullptr && (target::is_unknown_command(reply) || target::is_bad_syntax(reply))) {
    can_repair = newly_rejected_.contains(in->current().command.word(0)) ||
                 knowledge_.rejected_commands.insert(in->current().command.word(0)).second;
    if (can_repair) newly_rejected_.insert(in->current().command.word(0));
  }
  is_broken_ = is_broken_ || (failure.has_run && !can_repair);
  // A key of another type was written by someone else, which the user must see.
  const bool must_report =
      failure.has_run && (!shard_.is_live() || reply.is_error("WRONGTYPE") || reply.is_error("NOPERM"));
  if ((!can_repair || must_report) && !fatal_error_) fatal_error_ = error;
}

std::optional<Error> ErrorRecovery::classify(const CommandErrors& errors) {
  has_lost_replies_ = has_lost_replies_ || errors.is_partial;
  record_overdue_batches();
  newly_rejected_.clear();
  shard_.destination.servers().count_failures("respond", errors.commands.size());
  std::multimap<std::uint64_t, const CommandErrors::Command*> by_offset;
  for (const CommandErrors::Command& failure : errors.commands) {
    by_offset.emplace(failure.offset, &failure);
    if (failure.has_run) failed_offsets_.insert(failure.offset);
  }
  std::optional<Error> transient_error;
  if (const auto& unconfirmed = shard_.committer.get_unconfirmed(); !unconfirmed.empty()) {
    const Range range = {unconfirmed.front().begin, unconfirmed.back().end};
    if (!failed_offsets_.empty()) failed_ranges_.push_back(range);
    shard_.log.replay(range.begin, range.end, [&](const source::CommandReader& in) {
      if (const auto match = by_offset.find(in.offset()); match != by_offset.end())
        classify_reply(*match->second, errors.server, &in, transient_error);
      return true;
    });
  }
  if (const auto match = by_offset.find(CommandBatch::kInternal); match != by_offset.end())
    classify_reply(*match->second, errors.server, nullptr, transient_error);
  return transient_error;
}

// A command may have failed in a transaction whose reply nobody has read. Only an unchanged count of
// failures, in the same server processes, shows that none has.
std::optional<ErrorRecovery::Range> ErrorRecovery::find_unanswered_range() {
  Checkpoint& checkpoint = shard_.committer.checkpoint();
  FailureCount failures = query_failure_count(shard_.client);
  // Version 2 stored the count alone.
  const bool is_same_target =
      checkpoint.target_identity.empty() || checkpoint.target_identity == failures.identity;
  const bool has_no_failure =
      is_same_target && !failures.identity.empty() && failures.count == checkpoint.target_failures;
  checkpoint.target_failures = failures.count;
  checkpoint.target_identity = std::move(failures.identity);
  if (has_no_failure || (is_same_target && !has_lost_replies_)) return std::nullopt;
  Range range = {checkpoint.position,
                 std::max(checkpoint.position.get_applied_offset(), shard_.committer.get_max_slot_offset())};
  if (checkpoint.unanswered_bytes > 0)
    range.begin = {checkpoint.position.replid, checkpoint.position.offset - checkpoint.unanswered_bytes,
                   checkpoint.unanswered_db};
  range.begin.chunk_offset = 0;
  return range.begin.offset < range.end ? std::optional(range) : std::nullopt;
}

// The commands must come from the source again, if only for their keys.
void ErrorRecovery::load_range(const Range& range) {
  source::StreamPosition begin = range.begin;
  begin.replid = shard_.committer.checkpoint().position.replid;
  if (!shard_.log.get_bytes().holds(begin.offset)) shard_.log.seek(begin);
  while (!shard_.log.get_bytes().wait_for(range.end, std::chrono::milliseconds(50)))
    shard_.job.environment.stop.check();
}

ErrorRecovery::TypesByDb ErrorRecovery::collect_expected_types(const Range& range,
                                                               const SuspectPredicate& is_suspect) {
  TypesByDb expected_types;
  const std::uint64_t stored_offset = shard_.committer.checkpoint().position.get_applied_offset();
  shard_.log.replay(range.begin, range.end, [&](const source::CommandReader& in) {
    const command::CommandInfo& info = *in.current().info;
    for (const command::KeyAccess& key : key_lister_.list_keys(in.current())) {
      if (!key.target || !key.is_written) continue;
      if (in.offset() > stored_offset && !shard_.committer.is_applied(key.target->key, in.offset())) continue;
      auto& types = expected_types[key.target->db];
      if (!info.type || info.effect != command::KeyEffect::update) {
        types.erase(std::string(key.target->key));
      } else if (is_suspect(in.offset(), *key.target) && !shard_.dirty_keys.contains(key.source) &&
                 key_lister_.scope().classify_type(info.type) == filter::Coverage::covered) {
        types[std::string(key.target->key)] = *info.type;
      }
    }
    return true;
  });
  return expected_types;
}

// A key whose last command required another type than it has on the target is not the job's.
void ErrorRecovery::record_foreign_keys(const Range& range, const SuspectPredicate& is_suspect) {
  for (const auto& [db, types] : collect_expected_types(range, is_suspect)) {
    std::vector<TargetKey> keys;
    for (const auto& [name, type] : types) keys.push_back({name});
    std::vector<resp::Reply> replies(keys.size());
    try {
      replies = query_keys("TYPE", db, keys, shard_.client);
    } catch (const Error& error) {
      // Without TYPE, every key of a command that is known to have failed counts.
      shard_.client.reset();
      if (error.kind() != ErrorKind::refused) throw;
      if (!fatal_error_) continue;
    }
    for (std::size_t index = 0; const auto& [name, type] : types) {
      const std::string& found = replies[index++].text;
      if (found != "none" && found != client_name_of(type)) foreign_keys_.insert(KeyName{db, name}.encode());
    }
  }
}

// Marks what the commands with a suspect key have written, and all that later commands have derived from
// that.
void ErrorRecovery::mark_keys(const Range& range, const SuspectPredicate& is_suspect) {
  shard_.log.replay(range.begin, range.end, [&](const source::CommandReader& in) {
    const std::span<const command::KeyAccess> keys = key_lister_.list_keys(in.current());
    const bool is_wrong = std::ranges::any_of(keys, [&](const command::KeyAccess& key) {
      return key.target && (shard_.dirty_keys.contains(key.source) || is_suspect(in.offset(), *key.target));
    });
    for (const command::KeyAccess& key : keys) {
      if (is_wrong && key.target && key.is_written) shard_.dirty_keys.add(key.source, in.offset());
    }
    return true;
  });
}

void ErrorRecovery::mark_overdue_keys(const source::StreamPosition& begin, std::uint64_t end) {
  const Checkpoint& checkpoint = shard_.committer.checkpoint();
  if (!checkpoint.has_ttls && !checkpoint.has_field_ttls) return;
  mark_keys({begin, end}, [&](std::uint64_t /*offset*/, KeyName target) {
    return shard_.job.ttl_names.may_contain(target.key);
  });
}

void ErrorRecovery::mark_suspect_keys() {
  if (is_broken_) shard_.committer.checkpoint().phase = Checkpoint::Phase::broken;
  if (const std::optional<Range> range = find_unanswered_range()) unanswered_ranges_.push_back(*range);
  if (!shard_.is_live()) {
    if (unanswered_ranges_.empty() || fatal_error_) return;
    fail(ErrorKind::refused,
         "replies of the target were lost, and it cannot confirm that none of those commands has failed");
  }
  const SuspectPredicate has_failed = [&](std::uint64_t offset, KeyName /*target*/) {
    return failed_offsets_.contains(offset);
  };
  const SuspectPredicate is_any = [](std::uint64_t /*offset*/, KeyName /*target*/) { return true; };
  for (const auto step : {&ErrorRecovery::record_foreign_keys, &ErrorRecovery::mark_keys}) {
    for (const auto& [ranges, is_suspect] :
         {std::pair(&failed_ranges_, &has_failed), std::pair(&unanswered_ranges_, &is_any)}) {
      for (const Range& range : *ranges) {
        load_range(range);
        (this->*step)(range, *is_suspect);
      }
    }
  }
  for (const Range& range : overdue_ranges_) {
    if (unix_time_ms() <= range.valid_until_ms) continue;
    load_range(range);
    mark_overdue_keys(range.begin, range.end);
  }
  StateChanges unstored;
  for (const std::string& name : foreign_keys_) {
    const KeyName key = KeyName::decode(name);
    shard_.job.state.preexisting_keys().add(key, unstored);
    shard_.committer.state_changes().emplace_back(MemberKind::preexisting, key, key.key, true);
  }
}

void ErrorRecovery::conclude() {
  overdue_ranges_.clear();
  failed_ranges_.clear();
  unanswered_ranges_.clear();
  failed_offsets_.clear();
  foreign_keys_.clear();
  has_lost_replies_ = false;
  if (fatal_error_) throw Error(*fatal_error_);
}

}  // namespace rdbkit::sync
