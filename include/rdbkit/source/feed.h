#pragma once

#include <atomic>
#include <future>
#include <map>
#include <thread>

#include "rdbkit/io/stream_log.h"
#include "rdbkit/source/log_files.h"
#include "rdbkit/source/shards.h"
#include "rdbkit/source/stream_position.h"
#include "rdbkit/source/timeline.h"

namespace rdbkit::source {

/// Where a URI's `replId`, `replOffset` and `replStreamDB` say to begin.
[[nodiscard]] inline std::optional<StreamPosition> start_in(const net::LinkSettings& link) {
  if (link.start_replid.empty() || link.start_replid == "?" || link.start_offset < 0) return std::nullopt;
  return StreamPosition{link.start_replid, static_cast<std::uint64_t>(link.start_offset),
                        static_cast<std::uint64_t>(std::max<std::int64_t>(link.start_db, 0))};
}

/// The source is gone for longer than the link's patience.
class SourceLost : public Error {
 public:
  explicit SourceLost(const std::string& cause) : Error(ErrorKind::link, cause) {}
};

/// The shard has a new master, which lacks the end of the stream that was received from the old one.
class HistoryFork : public Error {
 public:
  explicit HistoryFork(const std::string& cause) : Error(ErrorKind::no_resume, cause) {}
};

/// For each earlier replication id of a shard, the offset up to which the present stream equals that one.
using StreamHistory = std::map<std::string, std::uint64_t>;

struct FeedSettings {
  std::chrono::milliseconds heartbeat{1000};
  /// In place of the link's attempts, once the stream has begun.
  std::int64_t attempts = 5;
  std::size_t memory_bytes = 0;
  /// If set, received commands are kept in files under this path, and outlive the process.
  std::string log_path{};
  /// Both are called from other threads. A failure that is told here cannot wait until the log is read.
  std::function<void(const std::string&)> warn{};
  std::function<void(std::exception_ptr)> on_failure{};
};

/// A replica's link to one shard. It drains the stream into a log on a thread of its own, whatever the speed
/// of the reader, and goes on after a lost link or a failover. A second thread watches the source's offset.
class Feed {
 public:
  /// Goes on from `from`; without that, it first takes a snapshot into `snapshot`.
  /// `spool` and `stop` must outlive the feed.
  Feed(Shard shard, FeedSettings settings, std::optional<StreamPosition> from, StreamHistory history,
       std::shared_ptr<io::SpillFile> snapshot, io::Spool& spool, const Stop& stop);
  ~Feed();
  /// Disconnects, and leaves the files of unreleased commands for the next feed.
  void close(bool keeps_files = true);

  /// Whether the snapshot is whole, or the source has agreed to go on, after waiting up to `timeout`.
  /// Throws a no_resume Error if it wants to send a snapshot that was not asked for.
  [[nodiscard]] bool has_begun(std::chrono::milliseconds timeout) const;

  [[nodiscard]] const Shard& shard() const { return shard_; }
  [[nodiscard]] io::StreamLog& log() { return log_; }
  [[nodiscard]] Timeline& timeline() { return timeline_; }
  /// Where the stream has begun.
  [[nodiscard]] std::uint64_t first_offset() const { return first_offset_; }
  /// How much the source is known to have written after `offset`.
  [[nodiscard]] std::uint64_t bytes_after(std::uint64_t offset) {
    return std::max({timeline_.latest().offset, log_.end(), offset}) - offset;
  }
  /// These may change with a failover. The reply to INFO is empty if that is refused.
  [[nodiscard]] std::string replid() const;
  [[nodiscard]] net::Endpoint endpoint() const;
  [[nodiscard]] std::string info() const;
  /// How far its clock is ahead of ours.
  [[nodiscard]] std::int64_t clock_lead_ms() const { return clock_lead_ms_; }

  [[nodiscard]] StreamHistory get_history() const;
  [[nodiscard]] bool has_forked() const { return has_forked_; }
  /// When a client was last seen to delete a key or a field; nullopt if the server does not tell that from
  /// expiry and eviction.
  [[nodiscard]] std::optional<std::int64_t> get_last_client_deletion_ms() const;

  /// Asks the sentinels or the cluster who the master is, and reconnects if that is another server. Returns
  /// whether the feed follows the master already. Throws a link Error if nobody can tell.
  [[nodiscard]] bool follows_master(const Stop& stop);

  /// Tells the source, for WAIT, that all before `offset` has arrived for good.
  void acknowledge(std::uint64_t offset) { confirmed_ = offset; }
  /// What comes before `offset` is not expected to be read again.
  void release(std::uint64_t offset);

 private:
  void run();
  [[noreturn]] void stay_linked();
  void follow(net::Connection& server);
  void greet(net::Connection& server);
  void check_history(const std::string& server, std::string_view info);
  [[nodiscard]] std::uint64_t get_acknowledged_offset() const;
  void drain(net::Connection& server);
  void watch();
  [[nodiscard]] bool sample(net::Connection& server);
  void count_client_deletions(std::string_view command_stats);
  void warn_of_backlog(std::uint64_t backlog_bytes);

  Shard shard_;
  FeedSettings settings_;
  std::shared_ptr<io::SpillFile> snapshot_;
  Stop stop_;
  std::optional<LogFiles> log_files_;
  io::StreamLog log_;
  Timeline timeline_;
  std::promise<void> begun_;
  std::shared_future<void> beginning_ = begun_.get_future();
  bool has_begun_ = false;
  bool is_following_ = false;
  std::uint64_t first_offset_ = 0;
  std::uint64_t last_write_offset_ = 0;

  mutable std::mutex mutex_;
  std::string replid_;
  StreamHistory history_;
  net::Endpoint endpoint_;
  std::string info_;
  std::atomic<std::uint64_t> links_ = 0;
  std::atomic<std::int64_t> clock_lead_ms_ = 0;
  std::atomic<std::uint64_t> confirmed_ = 0;
  /// Whether the source will not tell its offset, so that an idle link must stand for it.
  std::atomic<bool> is_unwatched_ = false;
  std::atomic<bool> must_reconnect_ = false;
  std::atomic<bool> has_forked_ = false;
  std::atomic<bool> is_shutting_down_ = false;
  std::atomic<std::int64_t> last_client_deletion_ms_ = -1;
  std::optional<std::uint64_t> client_deletion_count_;
  std::optional<Timeline::Sample> rate_base_;
  bool has_warned_ = false;
  std::jthread receiver_;
  std::jthread watcher_;
};

}  // namespace rdbkit::source
