#include "rdbkit/command/command_table.h"

#include <algorithm>
#include <unordered_map>

#include "rdbkit/base/text.h"

namespace rdbkit::command {
namespace {

using Table = std::unordered_map<std::string_view, CommandInfo>;

// Each row gives the properties that the listed commands share.
void add_rows(Table& table, std::initializer_list<std::pair<std::string_view, CommandInfo>> rows) {
  for (const auto& [names, info] : rows) {
    for (const std::string_view name : split(names, " ")) (table[name] = info).name = name;
  }
}

void add_keyless_commands(Table& table) {
  using enum CommandKind;
  add_rows(table, {
                      {"select ping replconf", {.kind = control, .layout = KeyLayout::none}},
                      {"multi exec", {.kind = transaction, .layout = KeyLayout::none}},
                      {"publish spublish", {.kind = message, .layout = KeyLayout::none}},
                      {"flushall flushdb", {.kind = flush, .layout = KeyLayout::none}},
                      {"swapdb", {.kind = swap_db, .layout = KeyLayout::none}},
                      {"function script", {.kind = code, .layout = KeyLayout::none}},
                      {"cluster sflush trimslots", {.kind = cluster, .layout = KeyLayout::none}},
                  });
}

void add_data_commands(Table& table) {
  using enum KeyEffect;
  using enum KeyLayout;
  using enum rdb::Type;
  add_rows(
      table,
      {
          {"eval evalsha", {.kind = CommandKind::script, .layout = script}},
          {"del unlink", {.layout = all, .effect = remove, .item_size = 1, .first_item = 1}},
          {"expire expireat pexpire pexpireat", {.expiry = ExpiryLayout::second}},
          {"persist delex delifeq", {}},
          {"rename renamenx", {.layout = first_two, .effect = move}},
          {"move", {.effect = move}},
          {"copy", {.layout = first_two, .effect = copy}},
          {"restore restore-asking", {.effect = overwrite, .expiry = ExpiryLayout::restore}},

          {"append bitfield decr decrby getdel getset incr incrby incrbyfloat increx setbit setnx setrange",
           {.type = string}},
          {"getex", {.type = string, .expiry = ExpiryLayout::option}},
          {"set", {.effect = overwrite, .type = string, .expiry = ExpiryLayout::option}},
          {"setex psetex", {.effect = overwrite, .type = string, .expiry = ExpiryLayout::second}},
          {"mset msetnx",
           {.layout = pairs, .effect = overwrite, .type = string, .item_size = 2, .first_item = 1}},
          {"msetex",
           {.layout = counted_pairs, .effect = overwrite, .type = string, .expiry = ExpiryLayout::option}},
          {"bitop", {.layout = all_but_first, .effect = store_first, .type = string}},
          {"pfadd", {.type = string, .item_size = 1, .first_item = 2}},
          {"pfdebug", {.layout = second, .type = string}},
          // It is replicated because it updates each key's cached count.
          {"pfcount", {.layout = all, .type = string, .item_size = 1, .first_item = 1}},
          {"pfmerge", {.layout = all, .effect = update_first, .type = string}},

          {"lpush lpushx rpush rpushx", {.type = list, .item_size = 1, .first_item = 2}},
          {"linsert lpop lrem lset ltrim rpop", {.type = list}},
          {"lmove rpoplpush", {.layout = first_two, .type = list}},
          {"lmpop", {.layout = counted, .type = list}},
          {"sort", {.layout = first_and_store, .effect = store_last, .type = list}},

          {"sadd srem", {.type = set, .item_size = 1, .first_item = 2}},
          {"spop", {.type = set}},
          {"smove", {.layout = first_two, .type = set}},
          {"sdiffstore sinterstore sunionstore", {.layout = all, .effect = store_first, .type = set}},

          {"zadd", {.type = sortedset, .item_size = 2, .first_item = 2}},
          {"zrem", {.type = sortedset, .item_size = 1, .first_item = 2}},
          {"geoadd zincrby zpopmax zpopmin zremrangebylex zremrangebyrank zremrangebyscore",
           {.type = sortedset}},
          {"zmpop", {.layout = counted, .type = sortedset}},
          {"geosearchstore zrangestore", {.layout = first_two, .effect = store_first, .type = sortedset}},
          {"georadius georadiusbymember",
           {.layout = first_and_store, .effect = store_last, .type = sortedset}},
          {"zdiffstore zinterstore zunionstore",
           {.layout = first_then_counted, .effect = store_first, .type = sortedset}},

          {"hset hmset", {.type = hash, .item_size = 2, .first_item = 2}},
          {"hdel", {.type = hash, .item_size = 1, .first_item = 2}},
          {"hgetdel hincrby hincrbyfloat hpersist hsetnx", {.type = hash}},
          {"hexpire hexpireat hpexpire hpexpireat", {.type = hash, .expiry = ExpiryLayout::field_second}},
          {"hgetex hsetex", {.type = hash, .expiry = ExpiryLayout::field_option}},

          {"xdel", {.type = stream, .item_size = 1, .first_item = 2}},
          {"xack", {.type = stream, .item_size = 1, .first_item = 3}},
          {"xackdel xadd xautoclaim xcfgset xclaim xdelex xidmprecord xnack xsetid xtrim", {.type = stream}},
          {"xgroup", {.layout = second, .type = stream}},

          {"ardel ardelrange arinsert armset arring arseek arset", {.type = array}},
          {"vadd vrem vsetattr", {.type = vectorset}},
      });
}

void set_first_releases(Table& table) {
  constexpr Version kNever = CommandInfo::kNever;
  const auto set = [&](std::string_view names, Version redis, Version valkey) {
    for (const std::string_view name : split(names, " ")) {
      table.at(name).redis_since = redis;
      table.at(name).valkey_since = valkey;
    }
  };
  set("copy geosearchstore getdel getex lmove xautoclaim zdiffstore zrangestore", {6, 2}, {});
  set("function lmpop spublish zmpop", {7, 0}, {});
  set("hexpire hexpireat hpersist hpexpire hpexpireat", {7, 4}, {9, 0});
  set("hgetex hsetex", {8, 0}, {9, 0});
  set("hgetdel", {8, 0}, {9, 1});
  set("vadd vrem vsetattr", {8, 0}, kNever);
  set("xackdel xdelex", {8, 2}, kNever);
  set("delex", {8, 4}, kNever);
  set("msetex", {8, 4}, {9, 1});
  set("xcfgset xidmprecord", {8, 6}, kNever);
  set("ardel ardelrange arinsert armset arring arseek arset increx xnack", {8, 8}, kNever);
  set("delifeq", kNever, {9, 0});
}

void add_every(const resp::Command& command, std::size_t first, std::size_t step, std::size_t count,
               KeyIndexes& indexes) {
  for (std::size_t index = first; index < command.size() && count > 0; index += step, --count)
    indexes.push_back(index);
}

std::size_t parse_count(const resp::Command& command, std::size_t index) {
  return parse_number<std::uint32_t>(command.word(index)).value_or(0);
}

// Returns false if SORT has a pattern that reads other keys.
bool add_store_keys(const CommandInfo& info, const resp::Command& command, KeyIndexes& indexes) {
  const bool is_sort = info.name == "sort";
  bool has_patterns = false;
  for (std::size_t index = is_sort ? 2 : 5; index + 1 < command.size(); ++index) {
    const std::string option = command.word(index);
    if (option == "store" || option == "storedist") {
      indexes.push_back(++index);
    } else if (is_sort && (option == "by" || option == "get")) {
      has_patterns = command.view(++index).contains('*') || has_patterns;
    }
  }
  return !has_patterns;
}

std::optional<ExpiryArgument> find_expiry_option(const CommandInfo& info, const resp::Command& command) {
  std::size_t index = info.name == "set" ? 3 : 2;
  if (info.layout == KeyLayout::counted_pairs) index += 2 * parse_count(command, 1);
  for (; index + 1 < command.size(); ++index) {
    const std::string option = command.word(index);
    // Redis 8.6 takes options after the fields too, and replicates them there.
    if (option == "fields") index = find_end_of_fields(info, command, index) - 1;
    if (option.starts_with("if")) ++index;
    if (option != "pxat" && option != "px" && option != "exat" && option != "ex") continue;
    return ExpiryArgument{index + 1, option.starts_with('p') ? 1 : 1000, !option.ends_with("at"),
                          info.expiry == ExpiryLayout::field_option};
  }
  return std::nullopt;
}

}  // namespace

const CommandInfo& find_command(std::string_view name) {
  static constexpr CommandInfo kUnknown = {.kind = CommandKind::unknown, .layout = KeyLayout::none};
  static const Table kTable = [] {
    Table table;
    add_keyless_commands(table);
    add_data_commands(table);
    set_first_releases(table);
    return table;
  }();
  const auto entry = kTable.find(name);
  return entry == kTable.end() ? kUnknown : entry->second;
}

bool is_redis_since(const rdb::Dialect& dialect, Version release) {
  // Valkey before 9.0 has the RDB version and the commands of Redis 7.2.
  constexpr int kFirstRdbVersionAfterFork = 12;
  return dialect.is_native() ||
         (dialect.release >= release && (release <= Version(7, 2) || dialect.has(kFirstRdbVersionAfterFork)));
}

bool CommandInfo::is_supported_by(const rdb::Dialect& dialect) const {
  if (dialect.family == rdb::Family::valkey && !dialect.is_native()) return dialect.release >= valkey_since;
  return is_redis_since(dialect, redis_since);
}

bool find_keys(const CommandInfo& info, const resp::Command& command, KeyIndexes& indexes) {
  using enum KeyLayout;
  indexes.clear();
  switch (info.layout) {
    case none:
      break;
    case first:
    case first_two:
      add_every(command, 1, 1, info.layout == first ? 1 : 2, indexes);
      break;
    case second:
    case all_but_first:
      add_every(command, 2, 1, info.layout == second ? 1 : SIZE_MAX, indexes);
      break;
    case all:
    case pairs:
      add_every(command, 1, info.layout == all ? 1 : 2, SIZE_MAX, indexes);
      break;
    case counted:
    case counted_pairs:
      add_every(command, 2, info.layout == counted ? 1 : 2, parse_count(command, 1), indexes);
      break;
    case first_then_counted:
    case script:
      add_every(command, 1, 1, info.layout == script ? 0 : 1, indexes);
      add_every(command, 3, 1, parse_count(command, 2), indexes);
      break;
    case first_and_store:
      add_every(command, 1, 1, 1, indexes);
      return add_store_keys(info, command, indexes);
  }
  return info.kind != CommandKind::unknown && info.kind != CommandKind::script;
}

std::optional<std::size_t> find_db_argument(const CommandInfo& info, const resp::Command& command) {
  if (!info.transfers_key()) [[likely]]
    return std::nullopt;
  if (info.name == "move") return 2;
  return command.find("db", 3).transform([](std::size_t index) { return index + 1; });
}

std::optional<SlotSet> find_flushed_slots(const CommandInfo& info, const resp::Command& command) {
  SlotSet slots;
  if (info.name == "cluster") {
    if (command.word(1) != "flushslot" || !add_slot_range(command.view(2), slots)) return std::nullopt;
    return slots;
  }
  // SFLUSH first last ... [SYNC|ASYNC], or TRIMSLOTS RANGES count first last ...
  for (std::size_t index = info.name == "sflush" ? 1 : 3; index + 1 < command.size(); index += 2) {
    if (!add_slot_range(command.word(index) + '-' + command.word(index + 1), slots)) return std::nullopt;
  }
  return slots;
}

std::optional<ExpiryArgument> find_expiry(const CommandInfo& info, const resp::Command& command) {
  const bool is_for_fields = info.expiry == ExpiryLayout::field_second;
  switch (info.expiry) {
    case ExpiryLayout::none:
      break;
    case ExpiryLayout::second:
    case ExpiryLayout::field_second:
      return ExpiryArgument{2, info.name[is_for_fields ? 1 : 0] == 'p' ? 1 : 1000, !info.name.ends_with("at"),
                            is_for_fields};
    case ExpiryLayout::option:
    case ExpiryLayout::field_option:
      return find_expiry_option(info, command);
    case ExpiryLayout::restore:
      if (command.word(2) != "0") return ExpiryArgument{2, 1, !command.find("absttl", 4)};
  }
  return std::nullopt;
}

std::size_t find_end_of_fields(const CommandInfo& info, const resp::Command& command,
                               std::size_t fields_index) {
  const std::size_t item_size = info.name == "hsetex" ? 2 : 1;
  return std::min(command.size(), fields_index + 2 + item_size * parse_count(command, fields_index + 1));
}

}  // namespace rdbkit::command
