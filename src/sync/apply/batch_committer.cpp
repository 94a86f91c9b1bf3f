#include "batch_committer.h"

#include <utility>

namespace rdbkit::sync {

BatchCommitter::BatchCommitter(const JobContext& job, std::size_t shard, target::Destination& destination,
                               source::CommandLog& log, ConfirmHandler on_confirm)
    : job_(job),
      shard_(shard),
      destination_(destination),
      log_(log),
      on_confirm_(std::move(on_confirm)),
      command_rate_(job.get_shard_limit(job.settings.target.uri.link.max_keys_per_second)),
      byte_rate_(job.get_shard_limit(job.settings.target.uri.link.max_bytes_per_second)),
      commands_(job.environment.spool) {}

void BatchCommitter::open() {
  commands_.clear();
  state_changes_.clear();
  applier_.reset();
  applier_ = make_applier(destination_, job_.state.lock(), shard_);
  std::optional<Checkpoint> stored = applier_->open();
  if (!stored || stored->phase == Checkpoint::Phase::loading || stored->phase == Checkpoint::Phase::broken) {
    fail(ErrorKind::no_resume,
         "the job's checkpoint is gone from the target, which may have been flushed, restarted or finished "
         "by another copy");
  }
  for (const SentBatch& batch : std::exchange(unconfirmed_, {})) {
    if (batch.end <= stored->position.get_applied_offset()) totals_.add(batch.counters);
  }
  // In a cluster, slots may hold commands that the stored checkpoint does not know of.
  stored->has_ttls = stored->has_ttls || checkpoint_.has_ttls;
  stored->has_field_ttls = stored->has_field_ttls || checkpoint_.has_field_ttls;
  if (checkpoint_.source_dbs.size() > stored->source_dbs.size()) stored->source_dbs = checkpoint_.source_dbs;
  if (checkpoint_.phase == Checkpoint::Phase::finishing) stored->phase = checkpoint_.phase;
  checkpoint_ = std::move(*stored);

  const source::StreamPosition stored_position = checkpoint_.position;
  log_.seek(checkpoint_.position);
  checkpoint_.unanswered_bytes -=
      std::min(checkpoint_.unanswered_bytes, stored_position.offset - checkpoint_.position.offset);
  check_slot_history(stored_position.replid);
  max_slot_offset_ = applier_->get_max_slot_offset();
  batch_ = {checkpoint_.position};
  if (source::Feed* const feed = log_.get_feed())
    feed->timeline().recall(checkpoint_.position.offset, checkpoint_.ran_after_ms);
}

void BatchCommitter::check_slot_history(const std::string& stored_replid) const {
  applier_->for_each_slot_offset([&](std::string_view replid_prefix, std::uint64_t offset) {
    if (offset <= checkpoint_.position.get_applied_offset() ||
        log_.includes(replid_prefix.empty() ? stored_replid : replid_prefix, offset))
      return;
    fail(ErrorKind::no_resume,
         "a slot of the target holds writes up to offset {} of a master whose replica took over without them",
         offset);
  });
}

flow::Tally BatchCommitter::get_totals() const {
  flow::Tally totals = totals_;
  totals.losses = checkpoint_.losses;
  return totals;
}

std::uint64_t BatchCommitter::get_batch_bytes() {
  return byte_rate_.step(job_.get_shard_limit(8 * limits::kMiB));
}

bool BatchCommitter::is_full() {
  constexpr std::size_t kMaxStateChanges = 20'000;
  // A transaction's commands count towards the target's query buffer.
  return commands_.entries().size() >= command_rate_.step(applier_->get_full_batch_size()) ||
         commands_.size_bytes() >= destination_.abilities().max_argument_bytes / 4 ||
         state_changes_.size() >= kMaxStateChanges;
}

void BatchCommitter::commit() {
  command_rate_.spend(commands_.entries().size(), job_.environment.stop);
  byte_rate_.spend(commands_.size_bytes(), job_.environment.stop);
  checkpoint_.unanswered_bytes =
      commands_.entries().empty() ? 0 : checkpoint_.position.offset - batch_.begin.offset;
  checkpoint_.unanswered_db = batch_.begin.db;
  checkpoint_.losses += batch_.counters.losses;
  if (source::Feed* const feed = log_.get_feed()) {
    checkpoint_.position.replid = feed->replid();
    checkpoint_.ran_after_ms = feed->timeline().ran_after_ms(checkpoint_.position.offset);
  }
  const auto add_internal = [this](const std::vector<std::string>& arguments, std::uint16_t slot) {
    commands_.add(arguments, CommandBatch::kInternal, 0, slot);
  };
  if (commands_.required_registry) job_.state.write_fixed_keys(*commands_.required_registry, add_internal);
  job_.state.write_changes(state_changes_, destination_.servers().is_cluster(), add_internal);

  batch_.end = checkpoint_.position.get_applied_offset();
  unconfirmed_.push_back(
      std::exchange(batch_, {.begin = checkpoint_.position, .valid_until_ms = batch_.valid_until_ms}));
  if (commands_.entries().empty()) unconfirmed_.back().valid_until_ms = INT64_MAX;
  applier_->commit(commands_, checkpoint_);
  commands_.clear();
  last_commit_ms_ = unix_time_ms();
  confirm(applier_->is_drained() ? 0 : 1);
}

void BatchCommitter::drain() {
  applier_->drain();
  confirm(0);
}

void BatchCommitter::commit_and_drain() {
  commit();
  drain();
}

void BatchCommitter::skip_batch() {
  drain();
  batch_.end = checkpoint_.position.get_applied_offset();
  batch_.valid_until_ms = INT64_MAX;
  on_confirm_(batch_);
  batch_.begin = checkpoint_.position;
}

void BatchCommitter::confirm(std::size_t remaining_count) {
  while (unconfirmed_.size() > remaining_count) {
    totals_.add(unconfirmed_.front().counters);
    on_confirm_(unconfirmed_.front());
    // The stored checkpoint is at least where the next batch begins.
    const std::uint64_t stored_offset = (unconfirmed_.size() > 1 ? unconfirmed_[1] : batch_).begin.offset;
    unconfirmed_.pop_front();
    if (source::Feed* const feed = log_.get_feed()) feed->release(stored_offset);
  }
}

}  // namespace rdbkit::sync
