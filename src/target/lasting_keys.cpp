#include "rdbkit/target/lasting_keys.h"

#include <array>
#include <utility>

#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/command/command_table.h"
#include "rdbkit/convert/rebuild.h"
#include "rdbkit/target/evictions.h"

namespace rdbkit::target {
namespace {

// A command that adds elements to a key.
struct Insertion {
  std::string_view command;
  std::string_view size_command;
  /// The positions of the elements among the arguments.
  std::size_t first_element;
  std::size_t step;
  bool has_unique_elements;
};
constexpr auto kInsertions = std::to_array<Insertion>({
    {"hset", "HLEN", 2, 2, true},
    {"sadd", "SCARD", 2, 1, true},
    {"zadd", "ZCARD", 3, 2, true},
    {"geoadd", "ZCARD", 4, 3, true},
    {"lpush", "LLEN", 2, 1, false},
    {"rpush", "LLEN", 2, 1, false},
    {"xadd", "XLEN", 0, 0, false},
    {"append", "STRLEN", 0, 0, false},
});

// What a command does to a key. A sorter entry is an Effect followed by the key.
struct Effect {
  enum class Action : std::uint8_t {
    writes,
    inserts,        ///< `number` elements
    trims,          ///< to at most `number` elements
    removes,        ///< `number` is the command's index
    may_expire,     ///< at the time `number`
    unique_member,  ///< `number` is the index of the last command that wrote it
  };

  std::int64_t number = 0;
  std::uint32_t db = 0;
  Action action = Action::writes;
  std::uint8_t insertion_index = 0;
  std::uint16_t padding = 0;
};

std::string encode_effect(const Effect& effect, std::string_view key) {
  std::string entry(sizeof effect, '\0');
  store_le(entry.data(), effect);
  return entry.append(key);
}

// Groups the effects by database, and then by key.
void add_effect(io::Sorter& effects, const Effect& effect, std::string_view key) {
  effects.add(std::uint64_t{effect.db} << 32 | static_cast<std::uint32_t>(std::hash<std::string_view>()(key)),
              encode_effect(effect, key));
}

struct Expectation {
  void apply(const Effect& effect) {
    switch (effect.action) {
      case Effect::Action::inserts:
        ++insertion_count;
        min_size += effect.number;
        size_command = kInsertions.at(effect.insertion_index).size_command;
        [[fallthrough]];
      case Effect::Action::writes:
        exists = true;
        break;
      case Effect::Action::trims:
        min_size = std::min(min_size, effect.number);
        break;
      case Effect::Action::removes:
        *this = {.removal_index = effect.number};
        break;
      case Effect::Action::may_expire:
        until_ms = std::min(until_ms, effect.number);
        break;
      case Effect::Action::unique_member:
        if (effect.number > removal_index) ++min_size;
        break;
    }
  }

  std::int64_t removal_index = 0;
  bool exists = false;
  std::int64_t until_ms = INT64_MAX;
  std::int64_t min_size = 0;
  std::uint64_t insertion_count = 0;
  std::string_view size_command{};
};

// Queries many keys of one database at a time.
class ExistenceChecker {
 public:
  explicit ExistenceChecker(Client& client) : client_(client) {}

  void add_key(std::uint64_t db, const std::string& key, Expectation expected) {
    constexpr std::size_t kMaxKeyCount = 4096;
    if (!expected.exists) return;
    if (db != db_ || requests_.size() == kMaxKeyCount || key_bytes_ > limits::kMiB) query_keys();
    db_ = db;
    key_bytes_ += key.size();
    // A key that one command wrote is either complete or absent.
    if (expected.insertion_count < 2 || expected.min_size == 0) {
      expected.size_command = "EXISTS";
      expected.min_size = 1;
    }
    requests_.push_back({slot_of(key), {std::string(expected.size_command), key}});
    expected_.push_back(expected);
  }

  std::uint64_t count_missing() {
    query_keys();
    return missing_count_;
  }

 private:
  void query_keys() {
    client_.select(db_);
    const std::vector<resp::Reply> replies = client_.require_all(requests_);
    const std::int64_t expired_before_ms = client_.servers().get_time_ms() + kDeadlineToleranceMs;
    for (std::size_t index = 0; index < replies.size(); ++index) {
      if (replies[index].number < expected_[index].min_size && expected_[index].until_ms > expired_before_ms)
        ++missing_count_;
    }
    requests_.clear();
    expected_.clear();
    key_bytes_ = 0;
  }

  Client& client_;
  std::uint64_t db_ = 0;
  std::size_t key_bytes_ = 0;
  std::vector<Client::Request> requests_;
  std::vector<Expectation> expected_;
  std::uint64_t missing_count_ = 0;
};

// Returns how much `command` adds to the size of a list, a stream or a string.
std::int64_t count_inserted(const Insertion& insertion, const resp::Command& command) {
  if (insertion.has_unique_elements) return 0;
  if (insertion.command == "xadd") return 1;
  return static_cast<std::int64_t>(insertion.command == "append" ? command.view(2).size()
                                                                 : command.size() - insertion.first_element);
}

}  // namespace

LastingKeys::LastingKeys(io::Spool& spool, std::int64_t now_ms)
    : effects_(spool, 16 * limits::kMiB), members_(spool, 16 * limits::kMiB), began_ms_(now_ms) {}

void LastingKeys::note(PaddedView commands, std::uint32_t db) {
  for (resp::Command command; command.parse(commands);) {
    ++command_index_;
    record_command(command, db);
    commands = commands.slice(command.stored().size(), commands.size() - command.stored().size());
  }
}

void LastingKeys::record_command(const resp::Command& command, std::uint32_t db) {
  const std::string name = command.word(0);
  const std::string_view written_key =
      command.view(command::find_command(name).layout == command::KeyLayout::second ? 2 : 1);
  // A staged value counts for the key that it is renamed to, without its temporary TTL.
  const std::string_view key = convert::strip_staging_prefix(written_key);
  const auto add = [&](Effect::Action action, std::int64_t number = 0) {
    add_effect(effects_, {number, db, action}, key);
  };
  const auto get_number = [&](std::size_t index) {
    return parse_number<std::int64_t>(command.view(index)).value_or(0);
  };

  if (name == "del" || name == "unlink" || name == "set") add(Effect::Action::removes, command_index_);
  const auto* const insertion =
      std::ranges::find(kInsertions, name == "set" ? "append" : name, &Insertion::command);
  if (insertion != kInsertions.end()) {
    const auto insertion_index = static_cast<std::uint8_t>(insertion - kInsertions.begin());
    add_effect(effects_, {count_inserted(*insertion, command), db, Effect::Action::inserts, insertion_index},
               key);
    for (std::size_t index = insertion->first_element;
         insertion->has_unique_elements && index < command.size(); index += insertion->step) {
      const std::string member =
          encode_effect({static_cast<std::int64_t>(key.size()), db}, key).append(command.view(index));
      members_.add(std::hash<std::string>()(member),
                   encode_effect({command_index_, db, Effect::Action::unique_member}, key));
    }
  } else if (name == "pexpire" || name == "pexpireat") {
    const std::int64_t from_ms = name == "pexpire" ? began_ms_ : 0;
    if (key == written_key)
      add(Effect::Action::may_expire, from_ms + std::min(get_number(2), INT64_MAX - from_ms));
  } else if (name == "hdel" || name == "hpexpireat") {
    // A hash is deleted with its last field.
    add(Effect::Action::may_expire);
  } else if (!std::ranges::contains(std::array{"del", "unlink", "flushdb", "persist"}, name)) {
    add(Effect::Action::writes);
  }
  if ((name == "xadd" || name == "xtrim") && command.word(2) == "maxlen")
    add(Effect::Action::trims, get_number(command.word(3) == "~" ? 4 : 3));
}

std::uint64_t LastingKeys::count_missing(Client& client) {
  // Of the entries for one member, the last has the highest command index.
  std::string last_member;
  std::uint64_t last_rank = 0;
  const auto flush_member = [&] {
    if (!last_member.empty())
      add_effect(effects_, load_le<Effect>(last_member.data()),
                 std::string_view(last_member).substr(sizeof(Effect)));
  };
  members_.drain([&](std::uint64_t rank, std::string_view entry) {
    if (std::exchange(last_rank, rank) != rank) flush_member();
    last_member = entry;
    return true;
  });
  flush_member();

  ExistenceChecker checker(client);
  std::map<std::string, Expectation> keys;
  const auto flush_keys = [&] {
    for (const auto& [key, expected] : std::exchange(keys, {}))
      checker.add_key(last_rank >> 32, key, expected);
  };
  effects_.drain([&](std::uint64_t rank, std::string_view entry) {
    if (rank != last_rank) flush_keys();
    last_rank = rank;
    keys[std::string(entry.substr(sizeof(Effect)))].apply(load_le<Effect>(entry.data()));
    return true;
  });
  flush_keys();
  return checker.count_missing();
}

}  // namespace rdbkit::target
