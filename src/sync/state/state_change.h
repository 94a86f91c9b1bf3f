#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "rdbkit/base/key_name.h"
#include "rdbkit/base/slot.h"

namespace rdbkit::sync {

/// The first byte of a member of a job's key set. An encoded KeyName follows.
enum class MemberKind : char {
  /// The target's name of a key that the job has not written.
  preexisting = 'p',
  /// The source's name of a key that must be copied again.
  dirty = 'd',
  /// The source's name of a key that occupies a name whose primary source key is another.
  origin = 'o',
};

/// An addition to that set, or a removal. A cluster has one set for each slot, so that a change commits,
/// fails over and migrates together with the key that it concerns.
struct StateChange {
  StateChange(MemberKind kind, KeyName name, std::string_view target_key, bool adds)
      : member(static_cast<char>(kind) + name.encode()), slot(slot_of(target_key)), is_addition(adds) {}

  std::string member;
  std::uint16_t slot;
  bool is_addition;
};

using StateChanges = std::vector<StateChange>;

}  // namespace rdbkit::sync
