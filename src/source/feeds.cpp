#include "rdbkit/source/feeds.h"

#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"

namespace rdbkit::source {
namespace {

FeedSettings shared_by(FeedSettings settings, std::size_t shards) {
  settings.memory_bytes = std::max(16 * limits::kMiB / shards, 2 * limits::kBatchBytes);
  return settings;
}

FeedSettings for_shard(FeedSettings settings, std::size_t shard) {
  if (!settings.log_path.empty()) settings.log_path += fmt::format(".{}.log", shard);
  return settings;
}

}  // namespace

Feeds::Feeds(const std::vector<Shard>& shards, FeedSettings settings,
             const std::function<std::shared_ptr<io::SpillFile>(std::size_t)>& make_file,
             Environment environment)
    : settings_(shared_by(std::move(settings), shards.size())), environment_(std::move(environment)) {
  std::vector<std::shared_ptr<io::SpillFile>> files;
  for (const Shard& shard : shards) {
    files.push_back(make_file(files.size()));
    feeds_.push_back(std::make_shared<Feed>(shard, for_shard(settings_, feeds_.size()), std::nullopt,
                                            StreamHistory(), files.back(), environment_.spool,
                                            environment_.stop));
  }
  for (std::size_t index = 0; index < shards.size(); ++index) {
    await(*feeds_[index], files[index].get());
    Input& input = snapshots_.emplace_back();
    input.name = shards[index].name;
    input.file = {files[index], files[index]->end()};
    if (const std::int64_t lead_ms = feeds_[index]->clock_lead_ms(); !feeds_[index]->info().empty())
      input.server_clock = {unix_time_ms() + lead_ms, lead_ms};
    if (shards.size() > 1) input.slots = shards[index].slots;
  }
}

Feeds::Feeds(const std::vector<Shard>& shards, FeedSettings settings, const std::vector<StreamPosition>& from,
             Environment environment)
    : settings_(shared_by(std::move(settings), shards.size())), environment_(std::move(environment)) {
  for (const Shard& shard : shards) {
    feeds_.push_back(std::make_shared<Feed>(shard, for_shard(settings_, feeds_.size()),
                                            from.at(feeds_.size()), StreamHistory(), nullptr,
                                            environment_.spool, environment_.stop));
  }
  for (const auto& feed : feeds_) await(*feed, nullptr);
}

void Feeds::await(const Feed& feed, const io::SpillFile* snapshot) const {
  while (!feed.has_begun(std::chrono::milliseconds(50))) {
    environment_.stop.check();
    const std::uint64_t bytes = snapshot == nullptr ? 0 : snapshot->end();
    environment_.on_waiting(
        bytes == 0 ? fmt::format("waiting for {}", feed.shard().name)
                   : fmt::format("snapshot: receiving from {}: {}", feed.shard().name, byte_size(bytes)));
  }
}

std::shared_ptr<Feed> Feeds::at(std::size_t shard) const {
  const std::lock_guard lock(mutex_);
  return feeds_[shard];
}

std::shared_ptr<Feed> Feeds::rewind(std::size_t shard, const StreamPosition& from) {
  const std::shared_ptr<Feed> old = at(shard);
  old->close();
  auto feed = std::make_shared<Feed>(old->shard(), for_shard(settings_, shard), from, old->get_history(),
                                     nullptr, environment_.spool, environment_.stop);
  while (!feed->has_begun(std::chrono::milliseconds(50))) environment_.stop.check();
  const std::lock_guard lock(mutex_);
  return feeds_[shard] = feed;
}

}  // namespace rdbkit::source
