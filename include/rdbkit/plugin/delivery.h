#pragma once

#include <chrono>
#include <mutex>
#include <optional>

#include "rdbkit/command/command_planner.h"
#include "rdbkit/flow/passes.h"
#include "rdbkit/plugin/position.h"
#include "rdbkit/plugin/sink.h"
#include "rdbkit/source/feeds.h"

namespace rdbkit::plugin {

/// What a sink has confirmed. Thread-safe.
class Confirmations {
 public:
  /// `file` may be nullptr, and must outlive it otherwise.
  explicit Confirmations(CheckpointFile* file) : file_(file) {}

  /// Throws an Error for text that is no position.
  void confirm(const std::string& position);
  [[nodiscard]] std::string latest() const;
  void save() const;

 private:
  CheckpointFile* file_;
  mutable std::mutex mutex_;
  std::string latest_;
};

/// Turns keys and planned commands into events for a sink, on one thread. Each event carries `position()`,
/// which the caller advances only to where the job can resume.
class Delivery {
 public:
  /// All references must outlive it.
  Delivery(Sink& sink, Confirmations& confirmations, const filter::Rules& rules, flow::Drive drive,
           io::Spool& spool, flow::Tally& tally);

  /// Files, or a scan, which has no positions. Throws an Error if `from` belongs to other files.
  void deliver_all(flow::Source& source, bool is_resumable, const Position& from);
  /// Returns the positions at which the streams continue. Without `has_events`, the snapshot is only read.
  [[nodiscard]] Position deliver_snapshot(flow::Source& source, source::Feeds& feeds, bool has_events);
  /// After a stop: lets the sink finish what it has been given, unless that ends between two positions.
  void close();

  // For StreamDelivery.

  [[nodiscard]] Sink& sink() { return sink_; }
  [[nodiscard]] flow::Tally& tally() { return tally_; }
  [[nodiscard]] command::CommandPlanner& planner() { return planner_; }
  [[nodiscard]] Position& position() { return position_; }
  /// That of the last event.
  [[nodiscard]] std::string& last_position_text() { return position_text_; }
  /// While events have been delivered beyond `position()`, the sink must not commit.
  void set_between_positions(bool is_between) { is_between_positions_ = is_between; }

  /// For MULTI and EXEC. A MULTI is held back until its transaction has a command that passes the filters.
  void deliver_transaction_command(const command::SourceCommand& source);
  /// For a plan that sends, drops or is a barrier. `shard_slots` are those of a cluster's shard, or nullptr.
  void deliver_plan(const command::SourceCommand& source, const command::Plan& plan,
                    const SlotSet* shard_slots);
  void deliver_record(const rdb::Record& record, const rdb::DumpInfo& source);
  void deliver_deletion(KeyName target);

 private:
  void deliver_barrier(const command::SourceCommand& source, const SlotSet* shard_slots);
  void deliver_command(std::uint64_t db, const resp::Command& command);
  void deliver_stored_command(const rdb::Record& record, std::uint64_t file_rank);
  [[nodiscard]] const std::string& format_position();
  void flush_periodically();

  Sink& sink_;
  Confirmations& confirmations_;
  command::CommandPlanner planner_;
  std::unique_ptr<flow::Selector> selector_;
  flow::Drive drive_;
  flow::Tally& tally_;
  Position position_;
  std::string position_text_;
  bool is_between_positions_ = false;
  bool is_in_transaction_ = false;
  bool has_opened_transaction_ = false;
  std::chrono::milliseconds flushed_at_;
};

}  // namespace rdbkit::plugin
