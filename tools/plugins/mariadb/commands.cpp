#include "commands.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>

namespace mirror {
namespace {

using Words = std::vector<std::string_view>;

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

bool is_any(const std::string& name, std::string_view names) { return names.contains(' ' + name + ' '); }

std::int64_t number(std::string_view text) { return std::stoll(std::string(text)); }

std::uint64_t index(std::string_view text) { return std::stoull(std::string(text)); }

// The place after an option; past the end without it.
std::size_t after(const Words& words, std::string_view option, std::size_t from) {
  while (from < words.size() && lower_case(words[from]) != option) ++from;
  return from + 1;
}

std::string sum(const std::optional<std::string>& value, std::int64_t step) {
  return std::to_string(number(value.value_or("0")) + step);
}

void replace(Key key, std::string_view value, Tables& tables) {
  tables.remove_hash(key);
  tables.set(key, value);
}

// A source passes on only what took effect, so no condition needs a look.
bool apply_to_string(const std::string& name, Key key, const Words& words, Tables& tables) {
  if (is_any(name, " set setnx getset setex psetex ")) {
    replace(key, words.at(name.ends_with("setex") ? 3 : 2), tables);
  } else if (is_any(name, " mset msetnx msetex ")) {
    const std::size_t first = name == "msetex" ? 2 : 1;
    const std::size_t end = name == "msetex" ? 2 + 2 * index(words.at(1)) : words.size();
    for (std::size_t at = first; at < end; at += 2) replace({key.db, words.at(at)}, words.at(at + 1), tables);
  } else if (is_any(name, " incr decr incrby decrby ")) {
    const std::int64_t step = words.size() > 2 ? number(words[2]) : 1;
    tables.set(key, sum(tables.get(key), name.starts_with("incr") ? step : -step));
  } else if (name == "append") {
    tables.set(key, tables.get(key).value_or("").append(words.at(2)));
  } else if (name == "setrange" || name == "setbit") {
    std::string value = tables.get(key).value_or("");
    const std::uint64_t at = index(words.at(2));
    value.resize(
        std::max<std::size_t>(value.size(), name == "setbit" ? at / 8 + 1 : at + words.at(3).size()));
    if (name == "setrange") value.replace(at, words[3].size(), words[3]);
    if (const int bit = 0x80 >> at % 8; name == "setbit")
      value[at / 8] = static_cast<char>(words.at(3) == "1" ? value[at / 8] | bit : value[at / 8] & ~bit);
    tables.set(key, value);
  } else {
    return false;
  }
  return true;
}

bool apply_to_hash(const std::string& name, Key key, const Words& words, Tables& tables) {
  const std::size_t first = is_any(name, " hsetex hgetdel ") ? after(words, "fields", 2) + 1 : 2;
  if (is_any(name, " hset hmset hsetnx hsetex ")) {
    for (std::size_t at = first; at < words.size(); at += 2)
      tables.set_field(key, words[at], words.at(at + 1));
  } else if (is_any(name, " hdel hgetdel ")) {
    for (std::size_t at = first; at < words.size(); ++at) tables.remove_field(key, words[at]);
  } else if (name == "hincrby") {
    tables.set_field(key, words.at(2), sum(tables.get_field(key, words.at(2)), number(words.at(3))));
  } else {
    return false;
  }
  return true;
}

bool apply_to_any(const std::string& name, Key key, const Words& words, Tables& tables) {
  if (is_any(name, " del unlink ")) {
    for (std::size_t at = 1; at < words.size(); ++at) tables.remove({key.db, words[at]});
  } else if (is_any(name, " rename renamenx copy move ")) {
    const std::size_t db_at = name == "move" ? 2 : after(words, "db", 3);
    const Key to = {db_at < words.size() ? index(words[db_at]) : key.db, words.at(name == "move" ? 1 : 2)};
    if (to.db == key.db && to.name == key.name) return true;
    tables.copy(key, to);
    if (name != "copy") tables.remove(key);
  } else if (name.ends_with("store") && name != "restore") {
    tables.remove(key);
  } else if (is_any(name, " sort georadius georadiusbymember ")) {
    const std::size_t at = std::min(after(words, "store", 2), after(words, "storedist", 2));
    if (at < words.size()) tables.remove({key.db, words[at]});
  } else if (name == "swapdb") {
    tables.swap_dbs(index(words.at(1)), index(words.at(2)));
  } else if (name.starts_with("flush")) {
    if (words.size() > 1 && words[1] == "SLOTS")
      throw std::runtime_error("cannot mirror the flush of one shard of a cluster");
    tables.clear(name == "flushdb" ? std::optional(key.db) : std::nullopt);
  } else {
    return false;
  }
  return true;
}

}  // namespace

void apply(std::uint64_t db, const Words& words, Tables& tables) {
  const std::string name = lower_case(words.at(0));
  const Key key = {db, words.size() > 1 ? words[1] : ""};
  if (apply_to_string(name, key, words, tables) || apply_to_hash(name, key, words, tables) ||
      apply_to_any(name, key, words, tables))
    return;
  if (is_any(name, " getdel delex ")) return tables.remove(key);
  if (is_any(name, " bitop bitfield pfadd pfmerge restore restore-asking eval evalsha ")) {
    throw std::runtime_error("cannot mirror the command " + name + "; --exclude leaves its keys out");
  }
}

}  // namespace mirror
