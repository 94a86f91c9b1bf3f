#include "key_commands.h"

#include <algorithm>

#include "rdbkit/convert/command.h"
#include "rdbkit/rdb/walker.h"
#include "rdbkit/resp/command_cutter.h"

namespace rdbkit::target {
namespace {

using convert::begin_command;
using convert::write_argument;
using convert::write_arguments;
using convert::write_command;
using rdb::Record;
using Step = Item::Step;
using Way = Unit::Way;

struct ValueArgument : rdb::Visitor {
  explicit ValueArgument(Buffer& buffer) : out(buffer) {}
  void member(const rdb::Element& value) { write_argument(out, value); }

  Buffer& out;
};

struct FieldDeadlines : rdb::Visitor {
  FieldDeadlines(Outlet& outlet, PaddedView name, const convert::Target& written_for)
      : out(outlet), key(name), target(written_for) {}
  void field(const rdb::Element& name, const rdb::Element& /*value*/, std::int64_t expire_at_ms) {
    if (expire_at_ms == 0 || !target.dialect.holds_field_expiry(expire_at_ms)) return;
    write_command(out, "hpexpireat", key, target.field_deadline(expire_at_ms), "fields", "1", name);
  }

  Outlet& out;
  PaddedView key;
  const convert::Target& target;
};

}  // namespace

KeyCommands::KeyCommands(Crew& crew, Outlet& out)
    : crew_(crew),
      abilities_(crew.abilities),
      out_(out),
      target_(abilities_.conversion(crew.servers.settings())) {
  target_.allow_loss = true;
  target_.drops_due_fields = true;
}

void KeyCommands::prepare(std::vector<Item>& items) {
  now_ms_ = get_server_time_ms();
  if (target_.dialect.has_field_ttls()) {
    target_.now_ms = now_ms_;
    target_.map_field_deadline = crew_.task.map_deadline;
  }
  if (abilities_.has_mset)
    std::ranges::stable_partition(items, [&](const Item& item) { return can_share(item); });
}

std::int64_t KeyCommands::deadline_of(const Record& key) const {
  if (!key.expires()) return 0;
  const std::int64_t at_ms = std::max<std::int64_t>(key.expire_at_ms, 1);
  return crew_.task.map_deadline ? crew_.task.map_deadline(at_ms) : at_ms;
}

bool KeyCommands::outlasts(const Record& key, std::int64_t time_ms) {
  convert::Target later = target_;
  later.now_ms = get_server_time_ms() + time_ms;
  if (later.dialect.lacks(key.type) || (key.expires() && deadline_of(key) <= later.now_ms)) return false;
  return !convert::plan_value(key, later, scratch_).is_empty;
}

bool KeyCommands::can_share(const Item& item) const {
  const Record& key = *item.key;
  return key.type == rdb::Type::string && item.step == Step::write && !key.expires() && !item.goes_alone &&
         key.usage == Record::Usage::unknown && !key.has_metadata() && key.stored.in_memory();
}

bool KeyCommands::can_set(const Record& key) {
  if (key.type != rdb::Type::string || !abilities_.has_set) return false;
  if (abilities_.has_restore && (key.usage != Record::Usage::unknown || key.has_metadata())) return false;
  if (key.expires() && (!abilities_.has_restore_options || target_.dialect.release < std::pair(6, 2)))
    return false;
  if (key.stored.in_memory()) return true;
  io::RangeCursor in(key.value(), scratch_.window);
  return rdb::read_string_header(in).size <= abilities_.max_payload_bytes();
}

Unit KeyCommands::write(std::span<const Item> items) {
  const Item& item = items.front();
  if (item.step == Step::write)
    return abilities_.has_mset && can_share(item) ? write_mset(items) : write_value(item);
  if (item.step == Step::set_deadlines) return write_deadlines(item);
  if (item.step == Step::compare_deadline) return write_expiry_query(item);
  const Unit unit = begin(item, Way::other);
  std::string_view verb = "del";
  if (item.step == Step::look) verb = "exists";
  if (item.step == Step::compare) verb = "dump";
  write_command(out_, verb, item.key->key);
  return unit;
}

Unit KeyCommands::write_expiry_query(const Item& item) {
  const bool is_absolute = item.key->expires() && abilities_.has_pexpiretime;
  const bool reads_clock = item.key->expires() && !is_absolute;
  if (reads_clock) write_command(out_, "time");
  Unit unit = begin(item, Way::other);
  write_command(out_, std::string_view(is_absolute ? "pexpiretime" : "pttl"), item.key->key);
  if (reads_clock) write_command(out_, "time");
  unit.replies += reads_clock ? 2 : 0;
  unit.reads_clock = reads_clock;
  return unit;
}

Unit KeyCommands::begin(const Item& item, Way way) {
  if (item.needs_asking) write_command(out_, "asking");
  return {.way = way, .replies = item.needs_asking ? 2U : 1U};
}

Unit KeyCommands::write_expired(const Item& item) {
  if (!crew_.task.deletes_expired_keys || !item.replaces) return {.way = Way::expired};
  const Unit unit = begin(item, Way::expired);
  write_command(out_, "del", item.key->key);
  return unit;
}

Unit KeyCommands::write_value(const Item& item) {
  const Record& key = *item.key;
  if (key.expires() && deadline_of(key) <= now_ms_) return write_expired(item);
  if (can_set(key)) return write_set(item);
  if (target_.dialect.lacks(key.type)) return {.way = Way::skipped};

  const bool has_choice = !key.stored.in_memory() || !abilities_.has_restore;
  const bool needs_restore = has_choice && ((key.has_metadata() && target_.dialect.has_key_metadata()) ||
                                            !convert::Rebuilder::can_rebuild(key));
  const std::uint64_t limit = abilities_.max_payload_bytes();
  if (needs_restore || (abilities_.has_restore && key.value().size() < limit) || key.stored.in_memory()) {
    const convert::Plan plan = convert::plan_value(key, target_, scratch_);
    if (plan.is_empty)
      return key.type == rdb::Type::ttlhash ? write_expired(item) : Unit{.way = Way::skipped};
    if (needs_restore || abilities_.has_restore) {
      const rdb::Element payload = payloads_.of_key(key, plan, target_);
      if (needs_restore || payload.size() <= limit) return write_restore(item, payload);
    }
  }
  if (!item.replaces && !item.was_absent) return {.way = Way::needs_look};
  return key.stored.in_memory() && item.replaces ? write_rebuilt(item) : Unit{.way = Way::staged};
}

Unit KeyCommands::write_mset(std::span<const Item> items) {
  constexpr std::size_t kMaxKeys = 256;
  const bool replaces = items.front().replaces;
  std::uint32_t count = 1;
  while (count < std::min(kMaxKeys, items.size()) && can_share(items[count]) &&
         items[count].replaces == replaces)
    ++count;
  begin_command(out_, std::uint64_t{2} * count, std::string_view(replaces ? "mset" : "msetnx"));
  ValueArgument value(out_);
  for (const Item& item : items.first(count)) {
    write_argument(out_, item.key->key);
    walk(*item.key, scratch_, value);
  }
  return {.way = Way::mset, .items = count, .replies = 1};
}

Unit KeyCommands::write_set(const Item& item) {
  const Record& key = *item.key;
  Unit unit = begin(item, Way::set);
  unit.is_large = !key.stored.in_memory();
  begin_command(out_, 1U + (item.replaces ? 0U : 1U) + (key.expires() ? 2U : 0U), "set", key.key);
  ValueArgument value(out_);
  walk(key, scratch_, value);
  if (!item.replaces) write_argument(out_, "nx");
  if (key.expires()) write_arguments(out_, "pxat", deadline_of(key));
  return unit;
}

Unit KeyCommands::write_restore(const Item& item, const rdb::Element& payload) {
  const Record& key = *item.key;
  const bool has_options = abilities_.has_restore_options;
  const bool is_modern = has_options && target_.dialect.has_absolute_restore();
  const bool is_absolute = key.expires() && is_modern;
  const bool has_usage = key.usage != Record::Usage::unknown && is_modern;
  const bool says_replace = item.replaces && has_options;
  const Way way = key.expires() && !is_absolute ? Way::restore_relative : Way::restore;
  const auto write = [&](Outlet& out) {
    begin_command(out, (is_absolute ? 1U : 0U) + (says_replace ? 1U : 0U) + (has_usage ? 2U : 0U), "restore",
                  key.key, deadline_of(key) - (way == Way::restore_relative ? now_ms_ : 0), payload);
    if (says_replace) write_argument(out, "replace");
    if (is_absolute) write_argument(out, "absttl");
    if (has_usage)
      write_arguments(out, std::string_view(key.usage == Record::Usage::frequency ? "freq" : "idletime"),
                      key.usage_value);
  };
  Unit unit;
  if (item.replaces && !has_options) {
    unit = write_together(item, way, [&](Outlet& out) {
      write_command(out, "del", key.key);
      write(out);
    });
  } else {
    unit = begin(item, way);
    write(out_);
  }
  unit.has_options = has_options;
  unit.has_other_way = abilities_.has_restore;
  unit.is_large = payload.size() > Abilities::kLeastBulkBytes;
  return unit;
}

Unit KeyCommands::write_rebuilt(const Item& item) {
  const Record& key = *item.key;
  return write_together(item, Way::rebuild, [&](Outlet& out) {
    rdb::LossCounts counted_before;
    write_command(out, "del", key.key);
    convert::Rebuilder(out, scratch_, crew_.servers.settings().batch_size)
        .write({key, {}, key.key, target_, counted_before});
    if (key.expires()) write_command(out, "pexpireat", key.key, deadline_of(key));
  });
}

Unit KeyCommands::write_deadlines(const Item& item) {
  const Record& key = *item.key;
  if (key.type != rdb::Type::ttlhash || !target_.dialect.has_field_ttls()) {
    if (!key.expires()) return {};
    const Unit unit = begin(item, Way::other);
    write_command(out_, "pexpireat", key.key, deadline_of(key));
    return unit;
  }
  return write_together(item, Way::other, [&](Outlet& out) {
    if (key.expires()) write_command(out, "pexpireat", key.key, deadline_of(key));
    FieldDeadlines fields(out, key.key, target_);
    walk(key, scratch_, fields);
  });
}

// In a transaction where there are any, so that nobody sees half of it.
Unit KeyCommands::write_together(const Item& item, Way way, const std::function<void(Outlet&)>& write) {
  constexpr std::size_t kChunkBytes = 4 * limits::kKiB;
  Unit unit = begin(item, way);
  --unit.replies;
  resp::CommandCutter cutter;
  Outlet counted(kChunkBytes, [&](PaddedView chunk) {
    unit.replies += static_cast<std::uint32_t>(cutter.count(chunk));
    out_.append(chunk);
  });
  // A big hash has a command for each deadline, and those need no transaction unless ASKING must cover them.
  const bool is_atomic = abilities_.has_transactions && (way != Way::other || item.needs_asking);
  if (is_atomic) write_command(counted, "multi");
  write(counted);
  if (is_atomic) write_command(counted, "exec");
  counted.flush();
  return unit;
}

}  // namespace rdbkit::target
