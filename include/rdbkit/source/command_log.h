#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "rdbkit/base/clock.h"
#include "rdbkit/source/command_reader.h"
#include "rdbkit/source/feeds.h"
#include "rdbkit/source/key_copier.h"

namespace rdbkit::source {

/// A source of changes that yields one shard's commands in order, by offset. The defaults describe a complete
/// log without a server behind it, such as an AOF's. For one thread.
class CommandLog {
 public:
  virtual ~CommandLog() = default;

  /// Valid until the next `seek`.
  [[nodiscard]] virtual io::StreamLog& get_bytes() = 0;
  /// Makes the log hold the commands from `position` on, and updates its replication id. If a new master
  /// lacks the last commands before it and they had no effect, the position moves back. Throws a no_resume
  /// Error if the source cannot continue there.
  virtual void seek(StreamPosition& /*position*/) {}
  /// Whether the present stream includes `offset` of the one whose id begins with `replid_prefix`.
  [[nodiscard]] virtual bool includes(std::string_view /*replid_prefix*/, std::uint64_t /*offset*/) const {
    return true;
  }
  /// The live connection, or nullptr. Valid until the next `seek`.
  [[nodiscard]] virtual Feed* get_feed() const { return nullptr; }
  /// Connects on first use. Requires a live connection.
  [[nodiscard]] virtual KeyCopier& get_key_copier();

  /// Calls `handler` for the commands from `begin` to the offset `end` that have arrived, while it returns
  /// true.
  void replay(const StreamPosition& begin, std::uint64_t end,
              const std::function<bool(const CommandReader&)>& handler);
  /// By the source's clock, a time after it ran the command that ends at `offset`.
  [[nodiscard]] std::int64_t get_execution_time_ms(std::uint64_t offset) const;
  /// `error` with the current command of `in`, its key and its offset.
  [[nodiscard]] Error locate_error(const Error& error, const CommandReader& in) const;
  /// Throws a no_resume Error if the command shows that a live cluster is moving slots to or from this shard.
  void reject_resharding(const command::SourceCommand& source);
};

/// Commands that are all in a log already.
class StoredLog final : public CommandLog {
 public:
  /// `bytes` must outlive it.
  explicit StoredLog(io::StreamLog& bytes) : bytes_(bytes) {}
  [[nodiscard]] io::StreamLog& get_bytes() override { return bytes_; }

 private:
  io::StreamLog& bytes_;
};

/// One shard's replication stream.
class ReplicationLog final : public CommandLog {
 public:
  /// `rdb_version` is that of the shard's snapshot, or 0. `feeds` and `stop` must outlive the log.
  ReplicationLog(Feeds& feeds, std::size_t shard, std::uint64_t rdb_version, const Stop& stop)
      : feeds_(feeds), shard_(shard), rdb_version_(rdb_version), stop_(stop), feed_(feeds.at(shard)) {}

  [[nodiscard]] io::StreamLog& get_bytes() override { return feed_->log(); }
  void seek(StreamPosition& position) override;
  [[nodiscard]] bool includes(std::string_view replid_prefix, std::uint64_t offset) const override;
  [[nodiscard]] Feed* get_feed() const override { return feed_.get(); }
  [[nodiscard]] KeyCopier& get_key_copier() override;
  /// After an error, its connection may have unread replies.
  void close_key_copier() { copier_.reset(); }

 private:
  Feeds& feeds_;
  std::size_t shard_;
  std::uint64_t rdb_version_;
  const Stop& stop_;
  std::shared_ptr<Feed> feed_;
  std::unique_ptr<KeyCopier> copier_;
  std::string copier_replid_;
};

}  // namespace rdbkit::source
