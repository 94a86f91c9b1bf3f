#pragma once

#include <memory>
#include <set>
#include <string>

#include "rdbkit/filter/key_scope.h"
#include "rdbkit/flow/passes.h"
#include "rdbkit/source/input.h"
#include "rdbkit/target/destination.h"
#include "rdbkit/target/inventory.h"

namespace rdbkit::sync {

/// Applies an AOF's commands after its base, each exactly once, as a sync applies a stream.
class AofReplay {
 public:
  struct Source {
    /// Tells the job from others.
    std::string name;
    /// The records, without a selector.
    flow::Passes records;
    filter::Rules rules;
    const target::Inventory& inventory;
    /// Whether it has a manifest, as from Redis 7.0.
    bool is_multi_part = false;
    bool has_other_sources = false;
  };

  /// Reads and plans all commands, and looks their keys up on the target. It writes nothing, and throws an
  /// Error for whatever would stop the replay halfway. The references in the arguments must outlive it.
  AofReplay(const Source& source, target::Destination& destination, const source::Environment& environment);
  ~AofReplay();

  /// The selector for the base. It lacks the keys that lose a name collision, or that --skip-existing keeps.
  [[nodiscard]] const filter::KeyScope& get_scope() const;
  /// What the commands are expected to do.
  [[nodiscard]] const flow::Tally& get_planned_counts() const;
  /// How many of them may create a key.
  [[nodiscard]] std::uint64_t count_key_writes() const;

  /// Removes the keys that are to be replaced, calls `load_base` with the function that defers its expiry
  /// times, and applies the commands. `on_failure` comes before the exact TTLs are restored after an Error,
  /// which continues although the job was asked to stop.
  void run(const std::function<void(const std::function<std::int64_t(std::int64_t)>&)>& load_base,
           const std::function<void()>& on_failure, flow::Tally& tally);

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace rdbkit::sync
