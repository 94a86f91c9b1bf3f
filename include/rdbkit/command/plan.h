#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "rdbkit/base/key_name.h"
#include "rdbkit/command/command_table.h"

namespace rdbkit::command {

/// One key that a command reads or writes.
struct KeyAccess {
  /// Of the argument.
  std::size_t index = 0;
  KeyName source;
  /// Unset if the job does not cover the key.
  std::optional<KeyName> target;
  bool is_written = true;
};

struct PlannedCommand {
  resp::Command command;
  const CommandInfo* info = nullptr;
  /// The target's name of a key or channel that routes it in a cluster.
  std::string_view routing_key;
};

/// What to do with one command of a source. Its views are valid until the planner's next call.
class Plan {
 public:
  enum class Action : std::uint8_t {
    drop,
    /// Send `commands()`. They have the same effect, but may be rewritten or split.
    send,
    /// Copy the covered keys that it writes from the source again. Without a live source, the job stops.
    resync,
    /// It concerns whole databases, slots or every master, and runs between two batches.
    barrier,
    fail,
  };

  Action action = Action::drop;
  /// Why the command cannot be sent, for `resync` and `fail`.
  std::string_view reason;
  std::uint64_t target_db = 0;
  std::vector<KeyAccess> keys;
  /// Whether `keys` are all that the command can reach.
  bool names_all_keys = true;
  /// Whether its effect does not depend on what its keys held before.
  bool overwrites_keys = false;
  /// Whether its keys lie in several slots of the target, so that its effects cannot be atomic there.
  bool crosses_slots = false;
  /// The earliest deferred expiry time that it sets on keys, and on hash fields.
  std::optional<std::int64_t> key_expire_at_ms;
  std::optional<std::int64_t> field_expire_at_ms;
  /// What the user has allowed to be lost. With `loses_key`, that is the whole value of its first key.
  rdb::LossCounts losses;
  bool loses_key = false;

  [[nodiscard]] std::span<const PlannedCommand> commands() const {
    return {commands_.data(), command_count_};
  }
  [[nodiscard]] std::span<PlannedCommand> commands() { return {commands_.data(), command_count_}; }

  /// Adds a command without arguments. References to earlier commands become invalid.
  PlannedCommand& add_command(const CommandInfo& info, std::string_view routing_key) {
    if (command_count_ == commands_.size()) commands_.emplace_back();
    PlannedCommand& added = commands_[command_count_++];
    added.command.clear();
    added.info = &info;
    added.routing_key = routing_key;
    return added;
  }
  void clear_commands() { command_count_ = 0; }

  void set_action(Action new_action, std::string_view new_reason = {}) {
    action = new_action;
    reason = new_reason;
  }

  /// Keeps the allocated memory.
  void reset() {
    set_action(Action::drop);
    keys.clear();
    names_all_keys = true;
    overwrites_keys = crosses_slots = loses_key = false;
    key_expire_at_ms.reset();
    field_expire_at_ms.reset();
    losses = {};
    clear_commands();
  }

 private:
  std::vector<PlannedCommand> commands_;
  std::size_t command_count_ = 0;
};

}  // namespace rdbkit::command
