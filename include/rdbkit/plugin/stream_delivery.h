#pragma once

#include <memory>
#include <vector>

#include "rdbkit/plugin/delivery.h"
#include "rdbkit/source/command_log.h"
#include "rdbkit/source/key_resync.h"

namespace rdbkit::plugin {

/// Delivers the replication streams of all shards, on one thread. A command that cannot be delivered makes
/// its keys dirty, and they follow as key events. A position does not store those, so it stays behind until
/// they have come.
class StreamDelivery {
 public:
  /// All references must outlive it.
  StreamDelivery(Delivery& delivery, Confirmations& confirmations, source::Feeds& feeds,
                 source::Environment environment);
  ~StreamDelivery();

  /// Until the stop, or a failure.
  [[noreturn]] void run(const Position& from,
                        const std::function<void(std::uint64_t lag_bytes)>& on_progress);

 private:
  struct Shard;

  [[nodiscard]] bool drain(Shard& shard, std::chrono::milliseconds timeout);
  void open(Shard& shard);
  void deliver_command(Shard& shard);
  void run_resync(Shard& shard);
  void install_copies(Shard& shard);
  void publish_position(Shard& shard);
  void skip_to_present_position();
  [[nodiscard]] std::uint64_t acknowledge();

  Delivery& delivery_;
  Confirmations& confirmations_;
  source::Environment environment_;
  std::vector<std::unique_ptr<Shard>> shards_;
  Shard* current_shard_ = nullptr;
  /// The number of shards whose position is behind their events.
  std::size_t held_shard_count_ = 0;
  std::chrono::steady_clock::time_point skipped_at_;
};

}  // namespace rdbkit::plugin
