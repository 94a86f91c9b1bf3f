#pragma once

#include <memory>
#include <optional>

#include "../state/checkpoint.h"
#include "../state/job_lock.h"
#include "command_batch.h"
#include "rdbkit/target/destination.h"

namespace rdbkit::sync {

/// The target has refused commands. The applier must be opened anew.
struct CommandErrors {
  struct Command {
    /// As in its entry; kInternal for one of the applier's.
    std::uint64_t offset;
    /// Whether its transaction has committed all the same. Otherwise nothing of that has run.
    bool has_run;
    std::string reply;
  };

  std::string server;
  std::vector<Command> commands;
  /// Whether there may be more, whose replies were not read.
  bool is_partial = false;
};

/// Commits one shard's commands together with its checkpoint, so that each takes effect exactly once.
/// After any exception, nothing is known until a new applier has been opened.
class Applier {
 public:
  virtual ~Applier() = default;

  /// The checkpoint, if there is one. It writes nothing.
  [[nodiscard]] virtual std::optional<Checkpoint> read() = 0;
  /// The same, once nothing that was sent earlier can take effect any more.
  [[nodiscard]] virtual std::optional<Checkpoint> open() = 0;

  /// `after` becomes the checkpoint. On return all earlier calls have been confirmed, and perhaps this one.
  /// May throw a CommandErrors, as may `drain`.
  virtual void commit(const CommandBatch& commands, Checkpoint& after) = 0;
  /// Waits until all is confirmed.
  virtual void drain() = 0;
  [[nodiscard]] virtual bool is_drained() const = 0;

  /// Whether the slot has had the command that ends at `offset` before the checkpoint got that far.
  [[nodiscard]] virtual bool is_slot_ahead(std::uint16_t slot, std::uint64_t offset) const = 0;
  /// The highest such offset of any slot.
  [[nodiscard]] virtual std::uint64_t get_max_slot_offset() const = 0;
  /// Visits each slot's offset with the first characters of its replication id, which version 2 lacks.
  virtual void for_each_slot_offset(
      const std::function<void(std::string_view, std::uint64_t)>& /*handler*/) const {}
  /// How many commands make a batch that is worth its checkpoints.
  [[nodiscard]] virtual std::size_t get_full_batch_size() const = 0;
  /// Removes the checkpoint.
  virtual void erase() = 0;
};

/// For one server. `destination` and `lock` must outlive the applier.
[[nodiscard]] std::unique_ptr<Applier> make_single_applier(target::Destination& destination,
                                                           const JobLock& lock, std::size_t shard);
[[nodiscard]] std::unique_ptr<Applier> make_cluster_applier(target::Destination& destination,
                                                            const JobLock& lock, std::size_t shard);

[[nodiscard]] inline std::unique_ptr<Applier> make_applier(target::Destination& destination,
                                                           const JobLock& lock, std::size_t shard) {
  return (destination.servers().is_cluster() ? make_cluster_applier : make_single_applier)(destination, lock,
                                                                                           shard);
}

/// Opens the applier, and stores a checkpoint without any commands. A refusal is thrown as an Error.
void store_checkpoint(Applier& applier, Checkpoint& checkpoint, io::Spool& spool);

/// Reads the replies to MULTI, to commands with these offsets, and to EXEC, and adds the refusals to
/// `errors`. Returns whether the transaction has committed.
[[nodiscard]] bool read_transaction(net::Connection& server, std::span<const std::uint64_t> offsets,
                                    CommandErrors& errors);

}  // namespace rdbkit::sync
