#pragma once

#include <array>
#include <map>
#include <set>

#include "rdbkit/flow/passes.h"
#include "rdbkit/target/abilities.h"

namespace rdbkit::target {

/// What a source would bring to a target.
struct Inventory {
  /// The databases, each with one of its keys.
  std::map<std::uint64_t, std::string> dbs;
  /// One key of each type that occurs.
  std::map<rdb::Type, std::string> samples;
  /// By name.
  std::map<std::string, std::string> libraries;
  std::set<std::string> scripts;
  /// The memory that the keys need on each server, if any of those has a limit.
  std::map<std::size_t, std::uint64_t> bytes;
  /// What each dump says of itself, by its place among the inputs.
  std::map<std::size_t, rdb::DumpInfo> dumps;
  bool has_commands = false;
  /// The commands that may write a key.
  std::uint64_t key_command_count = 0;
  bool has_deadlines = false;
  bool has_field_deadlines = false;
  /// Whether a dump selects a database twice. No server writes that, but tools that merge dumps do.
  bool may_repeat_keys = false;
  /// Keys that the target can hold count as written.
  flow::Tally tally;
};

/// Told of each loss, with the key that it concerns, or an empty record.
using LossHandler = std::function<void(const rdb::Record&, rdb::Loss, std::uint64_t count)>;

/// Reads all of a source and checks every value, so that nothing is found wrong once writing has begun.
/// Throws a loss Error unless losses are allowed, or there is an `on_loss`.
[[nodiscard]] Inventory take_inventory(const flow::Passes& source, Servers& servers,
                                       const Abilities& abilities, const LossHandler& on_loss = {});

}  // namespace rdbkit::target
