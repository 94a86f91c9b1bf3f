#include "rdbkit/command/command_planner.h"

#include <algorithm>

#include "command_rewriter.h"
#include "rdbkit/base/text.h"

namespace rdbkit::command {
namespace {

using Action = Plan::Action;
using filter::Coverage;

bool is_written_key(KeyEffect effect, std::size_t key_number) {
  if (effect == KeyEffect::update_first || effect == KeyEffect::store_first) return key_number == 0;
  return (effect != KeyEffect::store_last && effect != KeyEffect::copy) || key_number > 0;
}

bool is_covered_write(const KeyAccess& key) { return key.is_written && key.target; }

PaddedView get_target_name(const KeyAccess& key) {
  // It came from KeyScope::map_key.
  const std::string_view name = key.target.value_or(KeyName()).key;
  return PaddedView(name.data(), name.size());
}

std::optional<rdb::Type> find_written_type(const SourceCommand& source) {
  if (source.info->expiry != ExpiryLayout::restore || source.command.size() < 4) return source.info->type;
  return rdb::record_of_payload(source.command.arguments()[3]).type;
}

// Whether two different keys of the command become one on the target, as for a MOVE between merged databases.
bool merges_keys(const CommandInfo& info, std::span<const KeyAccess> keys) {
  return info.transfers_key() && keys.size() == 2 && keys[0].target == keys[1].target &&
         keys[0].source != keys[1].source;
}

}  // namespace

CommandPlanner::CommandPlanner(filter::KeyScope scope, TargetCapabilities target, PlanContext context,
                               io::Spool& spool)
    : scope_(std::move(scope)), target_(std::move(target)), context_(std::move(context)) {
  if (target_.server) rewriter_ = std::make_unique<CommandRewriter>(*target_.server, context_, arena_, spool);
}

CommandPlanner::~CommandPlanner() = default;

std::span<const KeyAccess> CommandPlanner::list_keys(const SourceCommand& source) {
  collect_keys(source);
  return plan_.keys;
}

void CommandPlanner::collect_keys(const SourceCommand& source) {
  plan_.reset();
  arena_.clear();
  plan_.target_db = scope_.map_db(source.db);
  const resp::Command& command = source.command;
  plan_.names_all_keys = find_keys(*source.info, command, key_indexes_);
  if (source.info->kind == CommandKind::unknown && context_.find_unknown_keys) {
    const std::optional<KeyIndexes> indexes = context_.find_unknown_keys(command);
    plan_.names_all_keys = indexes.has_value();
    key_indexes_ = indexes.value_or(KeyIndexes());
  }
  const auto db_index = find_db_argument(*source.info, command);
  // MOVE names its one key for both databases.
  if (db_index && key_indexes_.size() == 1) key_indexes_.push_back(key_indexes_.front());
  for (const std::size_t index : key_indexes_) {
    const std::size_t key_number = plan_.keys.size();
    const std::uint64_t db = db_index && key_number > 0
                                 ? parse_number<std::uint64_t>(command.word(*db_index)).value_or(source.db)
                                 : source.db;
    KeyAccess& key = plan_.keys.emplace_back(index, KeyName{db, command.view(index)});
    key.is_written = is_written_key(source.info->effect, key_number);
    if (const auto name = scope_.map_key(db, command.view(index), arena_))
      key.target = {scope_.map_db(db), *name};
  }
}

const Plan& CommandPlanner::plan(const SourceCommand& source) {
  collect_keys(source);
  switch (source.info->kind) {
    case CommandKind::control:
    case CommandKind::transaction:
      break;
    case CommandKind::message:
      plan_message(source);
      break;
    case CommandKind::flush:
    case CommandKind::swap_db:
    case CommandKind::code:
    case CommandKind::cluster:
      plan_whole_db(source);
      break;
    case CommandKind::data:
    case CommandKind::script:
    case CommandKind::unknown:
      plan_keys(source);
  }
  return plan_;
}

void CommandPlanner::plan_message(const SourceCommand& source) {
  const PaddedView channel = source.command.view(1);
  if (channel == "__sentinel__:hello" || !scope_.matches_patterns(channel)) return;
  if (target_.server) {
    plan_.target_db = 0;
    if (!source.info->is_supported_by(target_.server->dialect) ||
        target_.rejected_commands.contains(source.info->name))
      return target_.server->lose(rdb::Loss::message, plan_.losses);
  }
  plan_.set_action(Action::send);
  plan_.add_command(*source.info, channel).command = source.command;
}

void CommandPlanner::plan_whole_db(const SourceCommand& source) {
  const CommandInfo& info = *source.info;
  const auto covers_db_at = [&](std::size_t index) {
    return scope_.covers_db(parse_number<std::uint64_t>(source.command.word(index)).value_or(0));
  };
  if (info.name == "flushdb" && !scope_.covers_db(source.db)) return;
  if (info.kind == CommandKind::swap_db &&
      (source.command.view(1) == source.command.view(2) || (!covers_db_at(1) && !covers_db_at(2))))
    return;
  plan_.set_action(Action::barrier);
}

void CommandPlanner::plan_keys(const SourceCommand& source) {
  const CommandInfo& info = *source.info;
  const resp::Command& command = source.command;
  plan_.overwrites_keys =
      info.effect == KeyEffect::remove ||
      (info.effect == KeyEffect::overwrite && (command.size() < 4 || !command.find("keepttl", 3)));
  if (source.is_truncated && info.layout == KeyLayout::counted_pairs)
    return plan_.set_action(Action::fail, "it has more than 262144 arguments, and cannot be split");
  if (plan_.keys.empty() && info.kind != CommandKind::data) {
    // It may be a flush under another name, so only the executor can tell whether it is safe.
    if (plan_.names_all_keys) return plan_.set_action(Action::barrier);
    if (!scope_.is_identity() || target_.is_cluster)
      return plan_.set_action(Action::fail,
                              "its keys are not known, so it can be neither filtered nor routed");
  } else if (std::ranges::none_of(plan_.keys, is_covered_write)) {
    return;
  }
  if (info.name == "xadd" && is_rejected_xadd(command)) return;
  if (!apply_content_filters(source) || !apply_name_filters(source)) return;
  if (source.is_truncated)
    return plan_.set_action(Action::resync, "it has more than 262144 arguments, and cannot be split");
  if (!rewriter_) return;
  if (!target_.rejected_commands.empty() && target_.rejected_commands.contains(command.word(0)))
    return plan_.set_action(Action::resync, "the target lacks this command");
  rewriter_->rewrite(plan_);
  if (plan_.action == Action::send && target_.is_cluster) split_by_slot();
  if (plan_.action == Action::send && !command.is_in_memory()) check_argument_sizes();
}

// Returns false if that has decided the plan.
bool CommandPlanner::apply_content_filters(const SourceCommand& source) {
  if (!scope_.rules().judges_content()) [[likely]]
    return true;
  const CommandInfo& info = *source.info;
  const bool is_event = !target_.server;
  const bool is_update = info.effect == KeyEffect::update || info.effect == KeyEffect::update_first;
  const Coverage coverage = scope_.classify_type(
      is_event && info.kind == CommandKind::unknown ? rdb::Type::module : find_written_type(source));
  if (coverage == Coverage::excluded && is_update) return false;
  if (is_event && coverage == Coverage::excluded) {
    // The key may have had a covered type before.
    add_deletions(false);
    return false;
  }
  const bool reads_other_types =
      info.transfers_key() || info.layout == KeyLayout::first_then_counted || info.name == "sort";
  if (is_event ? !reads_other_types || scope_.rules().types.empty()
               : coverage == Coverage::covered && (is_update || plan_.overwrites_keys))
    return true;
  plan_.set_action(Action::resync,
                   "its effect depends on its key's previous type or expiry, which the filters test");
  return false;
}

// Returns false if that has decided the plan.
bool CommandPlanner::apply_name_filters(const SourceCommand& source) {
  const CommandInfo& info = *source.info;
  const bool covers_all =
      std::ranges::all_of(plan_.keys, [](const KeyAccess& key) { return key.target.has_value(); });
  const bool is_routable = !target_.is_cluster || info.kind == CommandKind::script;
  if (!plan_.names_all_keys && !(scope_.is_identity() && is_routable)) {
    plan_.set_action(Action::resync, "its keys are not known");
  } else if (covers_all && !merges_keys(info, plan_.keys)) {
    add_renamed_command(source);
  } else if (info.splits_by_key() || info.layout == KeyLayout::counted_pairs) {
    add_covered_items(source);
  } else if (info.effect == KeyEffect::move && !plan_.keys.back().target) {
    add_deletions(true);
  } else {
    plan_.set_action(Action::resync,
                     covers_all
                         ? "it joins two keys that get one name"
                         : "it joins covered keys with keys that a filter or --skip-existing excludes");
  }
  return plan_.action == Action::send;
}

void CommandPlanner::add_renamed_command(const SourceCommand& source) {
  plan_.set_action(Action::send);
  resp::Command& command =
      plan_.add_command(*source.info, plan_.keys.empty() ? PaddedView() : get_target_name(plan_.keys.front()))
          .command;
  command = source.command;
  for (const KeyAccess& key : plan_.keys) {
    if (get_target_name(key).data() != key.source.key.data())
      command.replace(key.index, get_target_name(key));
  }
  if (const auto index = find_db_argument(*source.info, command); index && scope_.rules().maps_dbs())
    command.replace(*index, arena_.store(std::to_string(scope_.map_db(plan_.keys.back().source.db))));
}

void CommandPlanner::add_covered_items(const SourceCommand& source) {
  const std::span<const io::ByteRange> arguments = source.command.arguments();
  const bool has_values = source.info->layout != KeyLayout::all;
  const std::size_t items_end = std::min(arguments.size(), plan_.keys.back().index + (has_values ? 2 : 1));
  const std::size_t items_begin = plan_.keys.front().index;
  std::erase_if(plan_.keys, [](const KeyAccess& key) { return !key.target; });
  plan_.set_action(Action::send);
  resp::Command& command = plan_.add_command(*source.info, get_target_name(plan_.keys.front())).command;
  command.append(arguments.front());
  if (items_begin == 2) command.append(arena_.store(std::to_string(plan_.keys.size())));
  for (const KeyAccess& key : plan_.keys) {
    command.append(get_target_name(key));
    if (has_values && key.index + 1 < arguments.size()) command.append(arguments[key.index + 1]);
  }
  for (const io::ByteRange& option : arguments.subspan(items_end)) command.append(option);
}

void CommandPlanner::add_deletions(bool only_first_key) {
  if (only_first_key) plan_.keys.resize(1);
  std::erase_if(plan_.keys, std::not_fn(is_covered_write));
  plan_.set_action(Action::send);
  plan_.overwrites_keys = true;
  resp::Command& command =
      plan_.add_command(find_command("del"), get_target_name(plan_.keys.front())).command;
  command.append(arena_.store("DEL"));
  for (const KeyAccess& key : plan_.keys) command.append(get_target_name(key));
}

void CommandPlanner::split_by_slot() {
  if (plan_.keys.size() < 2) return;
  const std::uint16_t slot = slot_of(get_target_name(plan_.keys.front()));
  plan_.crosses_slots = std::ranges::any_of(
      plan_.keys, [&](const KeyAccess& key) { return slot_of(get_target_name(key)) != slot; });
  const PlannedCommand& first = plan_.commands().front();
  // The rewriter has turned MSETEX into one SET for each key.
  if (!plan_.crosses_slots || first.info->name == "set") return;
  if (!first.info->splits_by_key() || plan_.commands().size() > 1)
    return plan_.set_action(Action::resync, "its keys lie in several slots of the target");
  const PlannedCommand whole = first;
  const std::span<const io::ByteRange> arguments = whole.command.arguments();
  const std::size_t item_size = whole.info->item_size;
  plan_.clear_commands();
  for (std::size_t index = 1; index + item_size <= arguments.size(); index += item_size) {
    resp::Command& part = plan_.add_command(*whole.info, whole.command.view(index)).command;
    part.append(arguments.front());
    for (const io::ByteRange& argument : arguments.subspan(index, item_size)) part.append(argument);
  }
}

void CommandPlanner::check_argument_sizes() {
  for (const PlannedCommand& planned : plan_.commands()) {
    // A copy is built in pieces, which stalls the target less.
    if (context_.can_resync && planned.command.count_bytes() > limits::kMaxRestoreBytes)
      return plan_.set_action(Action::resync, "it is larger than 64 MiB");
    if (std::ranges::max(planned.command.arguments(), {}, &io::ByteRange::size).size() >
        target_.max_argument_bytes)
      return plan_.set_action(Action::resync, "an argument exceeds the target's proto-max-bulk-len");
  }
}

void fail_plan(const Plan& plan) {
  fail(ErrorKind::unsupported, "{}{}; if the source is an AOF, --base-only skips all its commands",
       plan.reason, plan.action == Action::resync ? ", and there is no server to copy its keys from" : "");
}

Error locate_error(const Error& error, const SourceCommand& source, Place place) {
  KeyIndexes indexes;
  find_keys(*source.info, source.command, indexes);
  place.db = source.db;
  if (!indexes.empty()) place.key = source.command.view(indexes.front());
  return {error.kind(), fmt::format("command {}: {}", upper_case(source.command.word(0)), error.cause()),
          place};
}

}  // namespace rdbkit::command
