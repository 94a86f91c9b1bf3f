#pragma once

#include <functional>
#include <memory>

#include "rdbkit/flow/batch.h"
#include "rdbkit/flow/tally.h"

namespace rdbkit::flow {

/// What to do where two keys or libraries would get one name.
enum class OnDuplicate : std::uint8_t { fail, first, last };

/// Whether a library takes the place of an earlier one with its `name` and other code. Throws for `fail`.
[[nodiscard]] bool replaces_library(OnDuplicate policy, std::string_view name);

/// Where records go. An output has a parallel step and an ordered one, both run by its workers.
/// It must give each key a fate in the tally: for a key in pieces, with the last piece.
class Output {
 public:
  /// Serves one batch at a time, from `convert` to `join`, during which the batch stays valid.
  class Worker {
   public:
    virtual ~Worker() = default;
    /// The parallel step.
    virtual void convert(const Batch& batch, Tally& tally) = 0;
    /// The ordered step: the only one that may change what the workers share.
    virtual void join(const Batch& batch, Tally& tally) = 0;
  };

  /// Blocks `convert` until all earlier batches are joined. It may then do what `join` may, which is how
  /// a batch with much output stays within bounds.
  using WaitForTurn = std::function<void()>;

  virtual ~Output() = default;

  [[nodiscard]] virtual std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) = 0;

  /// Whether to deliver this big value in pieces. Otherwise it comes whole, as a range on disk. Thread-safe.
  [[nodiscard]] virtual bool wants_pieces(const rdb::Record& /*key*/, const rdb::DumpInfo& /*source*/) const {
    return false;
  }
  /// Whether converting this key always decodes all of it, so that it needs no other check. Thread-safe.
  [[nodiscard]] virtual bool decodes(const rdb::Record& /*key*/) const { return false; }

  /// Whether it takes commands. If not, a source that has one fails the job.
  [[nodiscard]] virtual bool takes_commands() const { return false; }

  /// Follows the last `join`.
  virtual void finish(Tally& /*total*/) {}
  /// Takes the place of `finish` after a failure.
  virtual void abandon() {}
};

}  // namespace rdbkit::flow
