#pragma once

#include "rdbkit/source/feed.h"
#include "rdbkit/source/inputs.h"

namespace rdbkit::source {

/// The feeds of all of a source's shards, which begin side by side.
class Feeds {
 public:
  /// Takes snapshots into the files that `make_file` gives for each shard, and waits until all are whole.
  Feeds(const std::vector<Shard>& shards, FeedSettings settings,
        const std::function<std::shared_ptr<io::SpillFile>(std::size_t)>& make_file, Environment environment);
  /// Goes on from a position for each shard, and waits until all have agreed.
  Feeds(const std::vector<Shard>& shards, FeedSettings settings, const std::vector<StreamPosition>& from,
        Environment environment);

  [[nodiscard]] std::size_t size() const { return feeds_.size(); }
  /// Thread-safe, as is `rewind`.
  [[nodiscard]] std::shared_ptr<Feed> at(std::size_t shard) const;
  /// Hands over the snapshots, one for each shard.
  [[nodiscard]] std::vector<Input> take_snapshots() { return std::move(snapshots_); }
  /// Replaces one feed, for a position that its log no longer holds.
  std::shared_ptr<Feed> rewind(std::size_t shard, const StreamPosition& from);

 private:
  void await(const Feed& feed, const io::SpillFile* snapshot) const;

  FeedSettings settings_;
  Environment environment_;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Feed>> feeds_;
  std::vector<Input> snapshots_;
};

}  // namespace rdbkit::source
