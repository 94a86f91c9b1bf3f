// Only commands that took effect are replicated, so a condition on one key has held and can be removed.

#include "command_rewriter.h"

#include <algorithm>

#include "rdbkit/base/text.h"
#include "rdbkit/convert/value.h"

namespace rdbkit::command {
namespace {

// HSET removes a field's TTL, which HSETEX KEEPTTL does not.
constexpr std::string_view kSetFieldsKeepingTtl = R"(for i = 1, #ARGV, 2 do
  local at = redis.call('hpexpiretime', KEYS[1], 'fields', 1, ARGV[i])[1]
  redis.call('hset', KEYS[1], ARGV[i], ARGV[i + 1])
  if at > 0 then redis.call('hpexpireat', KEYS[1], string.format('%.0f', at), 'fields', 1, ARGV[i]) end
end)";

// The number of arguments of the XADD or XTRIM option at `index`; 0 if there is none.
std::size_t get_stream_option_size(const resp::Command& command, std::size_t index) {
  const std::string option = command.word(index);
  if (option == "maxlen" || option == "minid")
    return command.word(index + 1) == "=" || command.word(index + 1) == "~" ? 3 : 2;
  if (option == "nomkstream" || option == "delref" || option == "acked" || option == "keepref") return 1;
  if (option == "limit" || option == "idmpauto") return 2;
  return option == "idmp" ? 3 : 0;
}

void keep_earliest(std::optional<std::int64_t>& earliest_ms, std::int64_t at_ms) {
  earliest_ms = std::min(earliest_ms.value_or(at_ms), at_ms);
}

}  // namespace

bool is_rejected_xadd(const resp::Command& command) {
  bool is_idempotent = false;
  std::size_t index = 2;
  for (std::size_t size = 0; (size = get_stream_option_size(command, index)) > 0; index += size)
    is_idempotent = is_idempotent || command.word(index).starts_with("idmp");
  return is_idempotent && command.view(index).ends_with('*');
}

void CommandRewriter::set_name(PlannedCommand& planned, std::string_view name) {
  planned.info = &find_command(name);
  planned.command.replace(0, arena_.store(name));
}

resp::Command& CommandRewriter::add_command(Plan& plan, std::string_view name, PaddedView key) {
  resp::Command& command = plan.add_command(find_command(name), key).command;
  command.append(arena_.store(name));
  command.append(key);
  return command;
}

void CommandRewriter::rewrite(Plan& plan) {
  const CommandInfo& info = *plan.commands().front().info;
  if (const auto loss = info.type ? target_.dialect.lacks(*info.type) : std::nullopt) {
    target_.lose(*loss, plan.losses);
    plan.loses_key = true;
    return plan.set_action(Plan::Action::drop);
  }
  if (!info.type) rewrite_generic(plan);
  if (info.type == rdb::Type::string) rewrite_string(plan);
  if (info.type == rdb::Type::hash) rewrite_hash(plan);
  if (info.type == rdb::Type::stream) rewrite_stream(plan);
  if (info.layout == KeyLayout::first_then_counted && !is_redis_since(target_.dialect, {8, 8})) {
    const resp::Command& command = plan.commands().front().command;
    if (const auto index = command.find("aggregate", plan.keys.back().index + 1);
        index && command.word(*index + 1) == "count")
      plan.set_action(Plan::Action::resync, "the target lacks AGGREGATE COUNT");
  }
  for (PlannedCommand& planned : plan.commands()) {
    if (plan.action != Plan::Action::send) break;
    if (planned.info->expiry != ExpiryLayout::none) defer_expiry(plan, planned);
    if (!planned.info->is_supported_by(target_.dialect))
      plan.set_action(Plan::Action::resync, "the target lacks this command");
  }
}

void CommandRewriter::rewrite_generic(Plan& plan) {
  PlannedCommand& planned = plan.commands().front();
  const CommandInfo& info = *planned.info;
  if (info.expiry == ExpiryLayout::restore) return rewrite_restore(plan);
  if (info.expiry == ExpiryLayout::second) planned.command.erase(3, SIZE_MAX);
  if (info.name == "delex" || info.name == "delifeq") {
    set_name(planned, "del");
    planned.command.erase(2, SIZE_MAX);
  }
  if (context_.has_lost_keys && info.layout == KeyLayout::first_two) delete_destination_first(plan);
}

// If the value that RENAME or COPY transfers was lost, the destination must not keep its old value.
void CommandRewriter::delete_destination_first(Plan& plan) {
  if (plan.keys.size() != 2 || plan.keys[0].source == plan.keys[1].source) return;
  if (context_.can_resync || plan.keys[0].source.db != plan.keys[1].source.db)
    return plan.set_action(Plan::Action::resync, "its first key may be one that the target cannot hold");
  const PlannedCommand transfer = plan.commands().front();
  plan.clear_commands();
  add_command(plan, "del", transfer.command.view(2));
  plan.add_command(*transfer.info, transfer.routing_key).command = transfer.command;
}

void CommandRewriter::rewrite_string(Plan& plan) {
  PlannedCommand& planned = plan.commands().front();
  resp::Command& command = planned.command;
  const std::string_view name = planned.info->name;
  if (name == "set") {
    for (std::size_t index = 3; index < command.size();) {
      const std::string option = command.word(index);
      const std::size_t condition_size =
          option.starts_with("if") ? 2 : static_cast<std::size_t>(option == "xx" || option == "nx");
      command.erase(index, condition_size);
      if (condition_size == 0) ++index;
    }
  } else if (name == "msetnx") {
    set_name(planned, "mset");
  } else if (name == "msetex") {
    expand_msetex(plan);
  } else if (name == "bitop" && !is_redis_since(target_.dialect, {8, 2})) {
    const std::string operation = command.word(1);
    if (operation != "and" && operation != "or" && operation != "xor" && operation != "not")
      plan.set_action(Plan::Action::resync, "the target lacks this operation");
  }
}

void CommandRewriter::expand_msetex(Plan& plan) {
  const resp::Command whole = plan.commands().front().command;
  const std::size_t items_end = std::min(whole.size(), 2 + 2 * plan.keys.size());
  plan.clear_commands();
  for (std::size_t index = 2; index + 1 < items_end; index += 2) {
    resp::Command& command = add_command(plan, "set", whole.view(index));
    command.append(whole.arguments()[index + 1]);
    for (std::size_t option = items_end; option < whole.size(); ++option) {
      if (whole.word(option) != "nx" && whole.word(option) != "xx") command.append(whole.view(option));
    }
  }
  if (plan.commands().empty()) plan.set_action(Plan::Action::drop);
}

void CommandRewriter::rewrite_hash(Plan& plan) {
  PlannedCommand& planned = plan.commands().front();
  const CommandInfo& info = *planned.info;
  resp::Command& command = planned.command;
  if (info.name == "hgetdel") {
    set_name(planned, "hdel");
    return command.erase(2, 2);
  }
  if (info.expiry == ExpiryLayout::none && info.name != "hpersist") return;
  if (!target_.dialect.has_field_ttls() && find_expiry(info, command)) {
    const std::size_t count_index = command.find("fields", 2).value_or(0) + 1;
    target_.lose(rdb::Loss::field_ttl, plan.losses,
                 parse_number<std::uint64_t>(command.word(count_index)).value_or(1));
  }
  if (info.name == "hsetex") return rewrite_hsetex(plan);
  if (!target_.dialect.has_field_ttls()) return plan.set_action(Plan::Action::drop);
  if (info.expiry != ExpiryLayout::field_second) return;
  // Redis 8.4 also accepts the condition after the fields.
  if (const std::size_t end = find_end_of_fields(info, command, 3);
      command.word(3) == "fields" && end + 1 == command.size()) {
    const resp::Command original = command;
    command.erase(3, SIZE_MAX);
    command.append(original.arguments()[end]);
    for (std::size_t index = 3; index < end; ++index) command.append(original.arguments()[index]);
  }
  // For several fields, the condition selects those that it held for.
  if (command.size() == 7 && command.word(4) == "fields") command.erase(3);
}

// Redis 8 replicates every HINCRBYFLOAT as HSETEX KEEPTTL.
void CommandRewriter::rewrite_hsetex(Plan& plan) {
  const PlannedCommand original = plan.commands().front();
  const resp::Command& command = original.command;
  const std::size_t fields_index = command.find("fields", 2).value_or(command.size());
  const std::size_t end = find_end_of_fields(*original.info, command, fields_index);
  const std::size_t begin = std::min(end, fields_index + 2);
  const std::span<const io::ByteRange> items = command.arguments().subspan(begin, end - begin);
  const bool has_field_ttls = target_.dialect.has_field_ttls();
  const auto expiry = has_field_ttls ? find_expiry(*original.info, command) : std::nullopt;
  const bool keeps_ttl =
      has_field_ttls && context_.has_field_ttls &&
      (command.find("keepttl", 2).value_or(end) < fields_index || command.find("keepttl", end));
  const bool is_supported = original.info->is_supported_by(target_.dialect);
  if (keeps_ttl && !is_supported && context_.can_resync)
    return plan.set_action(Plan::Action::resync, "the target lacks HSETEX KEEPTTL");

  plan.clear_commands();
  const PaddedView key = command.view(1);
  const auto append = [&](resp::Command& added, std::initializer_list<std::string_view> arguments) {
    for (const std::string_view argument : arguments) added.append(arena_.store(argument));
  };
  const std::string field_count = std::to_string(items.size() / 2);
  const char* const ttl_keeping_name = is_supported ? "hsetex" : "eval";
  resp::Command& setter = add_command(plan, keeps_ttl ? ttl_keeping_name : "hset", key);
  if (keeps_ttl && is_supported) append(setter, {"keepttl", "fields", field_count});
  if (keeps_ttl && !is_supported) {
    setter.erase(1);
    append(setter, {kSetFieldsKeepingTtl, "1", key});
  }
  for (const io::ByteRange& item : items) setter.append(item);
  if (!expiry) return;
  const std::string name =
      fmt::format("h{}expire{}", expiry->unit_ms == 1 ? "p" : "", expiry->is_relative ? "" : "at");
  resp::Command& expirer = add_command(plan, name, key);
  append(expirer, {command.view(expiry->index), "fields", field_count});
  for (std::size_t index = 0; index + 1 < items.size(); index += 2) expirer.append(items[index]);
}

void CommandRewriter::rewrite_stream(Plan& plan) {
  PlannedCommand& planned = plan.commands().front();
  resp::Command& command = planned.command;
  const std::string_view name = planned.info->name;
  if (name == "xadd" || name == "xtrim") return rewrite_stream_options(plan);
  if ((name == "xidmprecord" || name == "xcfgset") && !planned.info->is_supported_by(target_.dialect)) {
    target_.lose(rdb::Loss::idempotency, plan.losses);
    return plan.set_action(Plan::Action::drop);
  }
  if (target_.dialect.reads(rdb::Encoding::stream_v2)) return;
  if (name == "xsetid") command.erase(3, SIZE_MAX);
  if (const auto index = name == "xgroup" ? command.find("entriesread", 5) : std::nullopt)
    command.erase(*index, 2);
}

// A server logs an exact threshold yet keeps LIMIT, and an explicit id yet keeps IDMP. It accepts those forms
// only from its own log or its master.
void CommandRewriter::rewrite_stream_options(Plan& plan) {
  resp::Command& command = plan.commands().front().command;
  std::optional<std::pair<PaddedView, PaddedView>> producer_and_message;
  bool has_automatic_message_id = false;
  std::size_t index = 2;
  while (const std::size_t size = get_stream_option_size(command, index)) {
    const std::string option = command.word(index);
    if ((option == "delref" || option == "acked") && !is_redis_since(target_.dialect, {8, 2}))
      return plan.set_action(Plan::Action::resync, "the target lacks DELREF and ACKED");
    if (option == "idmp") producer_and_message = {command.view(index + 1), command.view(index + 2)};
    has_automatic_message_id = has_automatic_message_id || option == "idmpauto";
    const bool is_removed = option == "keepref" || option == "limit" || option.starts_with("idmp");
    command.erase(index, is_removed ? size : 0);
    index += is_removed ? 0 : size;
  }
  if (!producer_and_message && !has_automatic_message_id) return;
  if (!target_.dialect.reads(rdb::Encoding::stream_v4))
    return target_.lose(rdb::Loss::idempotency, plan.losses);
  if (producer_and_message) {
    const PaddedView id = command.view(index);
    resp::Command& record = add_command(plan, "xidmprecord", command.view(1));
    for (const PaddedView argument : {producer_and_message->first, producer_and_message->second, id})
      record.append(argument);
  } else if (context_.can_resync) {
    plan.set_action(Plan::Action::resync, "no client can replay the message id of IDMPAUTO");
  } else if (target_.allow_loss) {
    ++plan.losses[rdb::Loss::idempotency];
  } else {
    fail(ErrorKind::loss,
         "no client can replay the message id of XADD with IDMPAUTO; --allow-loss adds the entry without it");
  }
}

// A payload has the source's version and encodings, and may have field TTLs of its own.
void CommandRewriter::rewrite_restore(Plan& plan) {
  PlannedCommand& planned = plan.commands().front();
  resp::Command& command = planned.command;
  if (planned.info->name != "restore") set_name(planned, "restore");
  if (command.size() < 4) return;
  const io::ByteRange payload = command.arguments()[3];
  const rdb::Record value = rdb::record_of_payload(payload);
  Buffer window;
  const int version =
      io::RangeCursor(payload.between(value.stored.end(), payload.end()), window).fixed<std::uint16_t>();

  convert::Target target = target_;
  if (target.dialect.is_native()) {
    rdb::DumpInfo origin;
    origin.family = version == rdb::kValkeyVersion ? rdb::Family::valkey : rdb::Family::redis;
    origin.version = version;
    target.dialect = rdb::Dialect::of_dump(origin);
  }
  if (target.dialect.has_field_ttls()) {
    target.map_field_deadline = [&](std::int64_t at_ms) {
      keep_earliest(plan.field_expire_at_ms, context_.expiry.defer(at_ms));
      return context_.expiry.defer(at_ms);
    };
  }
  const std::optional<convert::Plan> conversion = convert::plan_key(value, target, scratch_, plan.losses);
  if (!conversion || conversion->is_empty) {
    plan.loses_key = !conversion;
    set_name(planned, "del");
    return command.erase(2, SIZE_MAX);
  }
  const bool loses_metadata = value.has_metadata() && !target.dialect.has_key_metadata();
  if (!conversion->rewrites && !loses_metadata && target.dialect.has(version)) return;
  const rdb::Element converted = payloads_.of_key(value, *conversion, target);
  if (converted.is_bytes()) return command.replace(3, converted.bytes());
  large_payload_ = spool_.create(io::Spool::Use::lasting);
  converted.for_each_chunk([&](PaddedView chunk) { large_payload_->append(chunk); });
  command.replace(3, io::ByteRange(*large_payload_, 0, large_payload_->end()));
}

void CommandRewriter::defer_expiry(Plan& plan, PlannedCommand& planned) {
  constexpr std::int64_t kMaxMs = std::int64_t{1} << 62;
  resp::Command& command = planned.command;
  const CommandInfo& info = *planned.info;
  const std::optional<ExpiryArgument> expiry = find_expiry(info, command);
  const auto stated = expiry ? parse_number<std::int64_t>(command.view(expiry->index)) : std::nullopt;
  if (!expiry || !stated) return;
  if (info.type == rdb::Type::string && !is_redis_since(target_.dialect, {6, 2}))
    return plan.set_action(Plan::Action::resync,
                           "the target accepts no absolute expiry time in this command");
  std::int64_t at_ms =
      std::clamp(*stated, -kMaxMs / expiry->unit_ms, kMaxMs / expiry->unit_ms) * expiry->unit_ms;
  if (expiry->is_relative) at_ms += context_.get_execution_time_ms();
  at_ms = context_.expiry.defer(at_ms);
  keep_earliest(expiry->is_for_fields ? plan.field_expire_at_ms : plan.key_expire_at_ms, at_ms);

  const PaddedView time = arena_.store(std::to_string(at_ms));
  command.replace(expiry->index, time);
  if (!expiry->is_relative && expiry->unit_ms == 1) return;
  if (info.expiry == ExpiryLayout::restore) {
    command.append(arena_.store("absttl"));
  } else if (info.expiry == ExpiryLayout::option || info.expiry == ExpiryLayout::field_option) {
    command.replace(expiry->index - 1, arena_.store("pxat"));
  } else if (info.effect == KeyEffect::overwrite) {
    set_name(planned, "set");
    command.erase(2);
    command.append(arena_.store("pxat"));
    command.append(time);
  } else {
    set_name(planned, expiry->is_for_fields ? "hpexpireat" : "pexpireat");
  }
}

}  // namespace rdbkit::command
