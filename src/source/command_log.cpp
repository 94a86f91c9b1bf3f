#include "rdbkit/source/command_log.h"

#include <algorithm>
#include <stdexcept>

#include "rdbkit/command/command_planner.h"

namespace rdbkit::source {

KeyCopier& CommandLog::get_key_copier() {
  throw std::logic_error("a stored log has no server to copy keys from");
}

void CommandLog::replay(const StreamPosition& begin, std::uint64_t end,
                        const std::function<bool(const CommandReader&)>& handler) {
  CommandReader in(get_bytes(), begin);
  while (in.offset() < end && in.next() && handler(in)) {
  }
}

std::int64_t CommandLog::get_execution_time_ms(std::uint64_t offset) const {
  Feed* const feed = get_feed();
  return feed != nullptr ? feed->timeline().ran_before_ms(offset) + feed->clock_lead_ms() : unix_time_ms();
}

Error CommandLog::locate_error(const Error& error, const CommandReader& in) const {
  // The offsets of a stored log are not those of the file that it came from.
  const Feed* const feed = get_feed();
  return command::locate_error(
      error, in.current(),
      feed != nullptr ? Place{.source = feed->shard().name, .offset = in.begin_offset()} : Place());
}

void CommandLog::reject_resharding(const command::SourceCommand& source) {
  const Feed* const feed = get_feed();
  if (feed == nullptr || !feed->shard().slots) return;
  if (source.info->name == "restore-asking") fail_resharded(SlotSet().set(slot_of(source.command.view(1))));
  if (source.info->kind != command::CommandKind::cluster) return;
  // This names the slots, if they have moved by now.
  get_key_copier().check_slots();
  if (source.info->name != "trimslots" && find_flushed_slots(*source.info, source.command)) return;
  fail(ErrorKind::no_resume, "the source cluster is moving slots to or from the shard of {}",
       describe_slots(*feed->shard().slots));
}

void ReplicationLog::seek(StreamPosition& position) {
  copier_.reset();
  if (feed_->has_forked()) feed_ = feeds_.rewind(shard_, position);
  const StreamHistory history = feed_->get_history();
  if (const auto fork = history.find(position.replid);
      fork != history.end() && position.get_applied_offset() > fork->second) {
    if (std::min(position.last_write_offset, position.get_applied_offset()) > fork->second) {
      fail(ErrorKind::no_resume, "{} failed over at offset {}, but its writes up to offset {} are applied",
           feed_->shard().name, fork->second, position.get_applied_offset());
    }
    // A new master repeats SELECT before its first write.
    position.offset = std::min(position.offset, fork->second);
    position.chunk_offset = 0;
  }
  // The latest id stands for the whole history, and the source may have forgotten an older one.
  position.replid = feed_->replid();
  if (!feed_->log().holds(position.offset)) feed_ = feeds_.rewind(shard_, position);
}

bool ReplicationLog::includes(std::string_view replid_prefix, std::uint64_t offset) const {
  return feed_->replid().starts_with(replid_prefix) ||
         std::ranges::any_of(feed_->get_history(), [&](const auto& earlier) {
           return earlier.first.starts_with(replid_prefix) && offset <= earlier.second;
         });
}

KeyCopier& ReplicationLog::get_key_copier() {
  // After a failover, the old master may still answer.
  if (std::string replid = feed_->replid(); !copier_ || replid != copier_replid_) {
    copier_ = std::make_unique<KeyCopier>(*feed_, rdb_version_, stop_);
    copier_replid_ = std::move(replid);
  }
  return *copier_;
}

}  // namespace rdbkit::source
