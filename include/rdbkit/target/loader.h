#pragma once

#include "rdbkit/flow/passes.h"
#include "rdbkit/io/spool.h"
#include "rdbkit/target/abilities.h"

namespace rdbkit::target {

class Crew;

/// What one pass does with each key of a source.
struct Task {
  enum class Purpose : std::uint8_t {
    write,
    /// As `write`, after an earlier pass: a key that exists with the same value counts as written.
    write_again,
    /// As `write`, whatever the settings say about existing keys.
    overwrite,
    remove,
    /// Only if it has the same value.
    remove_same,
    /// Only tells `on_existing`.
    find,
    /// After a write: counts the keys that are gone too soon as evicted.
    confirm,
    /// Of the key and its fields, if they exist.
    set_deadlines,
  };

  Purpose purpose = Purpose::write;
  /// If set, gives the deadline to send for a key or a field that has one. Called from any thread.
  std::function<std::int64_t(std::int64_t)> map_deadline{};
  /// Told of each key that was left as the target had it, one call at a time.
  std::function<void(const flow::Batch&, const rdb::Record&)> on_existing{};
  /// Whether the target held no key before the job. That decides for `write_again` where DUMP is refused.
  bool target_was_empty = false;
  /// Whether a value that has expired still replaces the target's key, by deleting it.
  bool deletes_expired_keys = false;
  /// Whether Destination::load sets `keys_replaced`. It takes one more pass if the target has keys.
  bool counts_replaced_keys = false;

  [[nodiscard]] bool writes() const {
    return purpose == Purpose::write || purpose == Purpose::write_again || purpose == Purpose::overwrite;
  }
};

/// Writes keys to a target, on a thread and a connection for each master. It follows redirects, waits out
/// temporary refusals, mends lost links, and chooses the commands that the target takes and finds cheapest.
/// Values must have passed `take_inventory`, which has counted their losses.
class Loader {
 public:
  /// All of these must outlive the loader.
  Loader(Servers& servers, Abilities& abilities, io::Spool& spool, const Stop& stop);
  ~Loader();

  /// Returns once the target has confirmed every key. After an Error, which may be Replaced, the keys that it
  /// has not confirmed count as failed, and the loader is of no more use.
  void run(const flow::Passes& source, Task task, flow::Tally& tally);

 private:
  std::unique_ptr<Crew> crew_;
};

}  // namespace rdbkit::target
