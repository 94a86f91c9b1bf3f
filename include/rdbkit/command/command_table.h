#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "rdbkit/base/slot.h"
#include "rdbkit/rdb/dialect.h"
#include "rdbkit/resp/command.h"

/// All that rdbkit knows of the commands that a server up to Redis 8.8 or Valkey 9.1 logs or replicates.
namespace rdbkit::command {

enum class CommandKind : std::uint8_t {
  unknown,  ///< not in the table, such as a module's
  data,     ///< works on the keys that it names
  script,   ///< EVAL and EVALSHA, which may reach keys that they do not name
  control,  ///< SELECT, PING and REPLCONF, which only steer the stream
  transaction,
  message,
  flush,
  swap_db,
  code,     ///< FUNCTION and SCRIPT
  cluster,  ///< may flush slots, or mark their migration
};

enum class KeyLayout : std::uint8_t {
  none,
  first,
  second,
  first_two,
  all,
  all_but_first,
  pairs,
  counted,             ///< a count, then that many keys
  counted_pairs,       ///< a count, then that many keys with a value each
  first_then_counted,  ///< a destination, a count, then that many keys
  first_and_store,     ///< a key, and perhaps STORE with another
  script,              ///< a script, a count, then that many keys
};

/// What a command does to its keys.
enum class KeyEffect : std::uint8_t {
  update,        ///< modifies each key, which must have the command's type
  overwrite,     ///< replaces each key, whatever it held
  remove,        ///< deletes each key
  update_first,  ///< modifies the first key, and reads the others
  store_first,   ///< replaces the first key with a result computed from the others
  store_last,    ///< the same for the keys after the first
  copy,          ///< gives the first key's value and TTL to a second key
  move,          ///< the same, and deletes the first key
};

enum class ExpiryLayout : std::uint8_t {
  none,
  second,        ///< the second argument, in the unit that the name implies
  option,        ///< EX, PX, EXAT or PXAT
  field_second,  ///< the same two, for hash fields
  field_option,
  restore,
};

using Version = std::pair<int, int>;

struct CommandInfo {
  static constexpr Version kNever = {99, 0};

  std::string_view name{};
  CommandKind kind = CommandKind::data;
  KeyLayout layout = KeyLayout::first;
  KeyEffect effect = KeyEffect::update;
  /// The type of the keys that it writes, if that is always the same.
  std::optional<rdb::Type> type{};
  ExpiryLayout expiry = ExpiryLayout::none;
  /// Above 0 if, from the index `first_item` on, every `item_size` arguments have an effect of their own, so
  /// that the command can be split between them.
  std::uint8_t item_size = 0;
  std::uint8_t first_item = 0;
  /// The first releases that have it.
  Version redis_since{};
  Version valkey_since{};

  [[nodiscard]] bool has_keys() const { return layout != KeyLayout::none; }
  /// Whether each item is a key, so that some keys can be removed or sent elsewhere.
  [[nodiscard]] bool splits_by_key() const { return item_size > 0 && layout != KeyLayout::first; }
  [[nodiscard]] bool transfers_key() const { return effect == KeyEffect::copy || effect == KeyEffect::move; }
  [[nodiscard]] bool is_supported_by(const rdb::Dialect& dialect) const;
};

/// `name` is in lower case. A name that the table lacks gives the kind `unknown`.
[[nodiscard]] const CommandInfo& find_command(std::string_view name);

/// Whether `dialect` is Redis of at least this release, or the source's own dialect.
[[nodiscard]] bool is_redis_since(const rdb::Dialect& dialect, Version release);

using KeyIndexes = std::vector<std::size_t>;

/// Sets `indexes` to the arguments that are keys. Returns false if the command may reach other keys too.
bool find_keys(const CommandInfo& info, const resp::Command& command, KeyIndexes& indexes);

/// The index of the argument that names the destination database of MOVE or COPY.
[[nodiscard]] std::optional<std::size_t> find_db_argument(const CommandInfo& info,
                                                          const resp::Command& command);

/// The slots that SFLUSH, TRIMSLOTS or CLUSTER FLUSHSLOT empties; nullopt for another command.
[[nodiscard]] std::optional<SlotSet> find_flushed_slots(const CommandInfo& info,
                                                        const resp::Command& command);

/// Where a command states when a key, or some of its fields, expire.
struct ExpiryArgument {
  std::size_t index = 0;
  std::int64_t unit_ms = 1;
  bool is_relative = false;
  bool is_for_fields = false;
};

[[nodiscard]] std::optional<ExpiryArgument> find_expiry(const CommandInfo& info,
                                                        const resp::Command& command);

/// The index after `FIELDS count ...`, where `fields_index` is that of FIELDS.
[[nodiscard]] std::size_t find_end_of_fields(const CommandInfo& info, const resp::Command& command,
                                             std::size_t fields_index);

}  // namespace rdbkit::command
