#include "rdbkit/plugin/delivery.h"

#include <ctime>
#include <utility>

#include "rdbkit/base/text.h"
#include "rdbkit/command/database_commands.h"
#include "rdbkit/flow/each_record.h"

namespace rdbkit::plugin {

using namespace std::chrono_literals;
using rdb::Record;

namespace {

// Good to a few milliseconds, and cheap enough to read for every event.
std::chrono::milliseconds coarse_time() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::milliseconds(now.tv_sec * 1000 + now.tv_nsec / 1'000'000);
}

}  // namespace

void Confirmations::confirm(const std::string& position) {
  if (!Position::parse(position)) {
    fail(
        ErrorKind::io,
        "the sink has confirmed \"{}\", which is no position; a program's other output belongs on its stderr",
        printable_key(position));
  }
  const std::lock_guard lock(mutex_);
  latest_ = position;
  if (file_ != nullptr) file_->set(position);
}

std::string Confirmations::latest() const {
  const std::lock_guard lock(mutex_);
  return latest_;
}

void Confirmations::save() const {
  if (file_ != nullptr) file_->save();
}

Delivery::Delivery(Sink& sink, Confirmations& confirmations, const filter::Rules& rules, flow::Drive drive,
                   io::Spool& spool, flow::Tally& tally)
    : sink_(sink),
      confirmations_(confirmations),
      planner_(filter::KeyScope(rules), {}, {}, spool),
      selector_(filter::make_selector(rules)),
      drive_(std::move(drive)),
      tally_(tally),
      flushed_at_(coarse_time()) {}

const std::string& Delivery::format_position() {
  position_.write_to(position_text_);
  return position_text_;
}

void Delivery::flush_periodically() {
  if (is_between_positions_ || coarse_time() - flushed_at_ < 200ms) return;
  sink_.flush();
  flushed_at_ = coarse_time();
}

void Delivery::deliver_record(const Record& record, const rdb::DumpInfo& source) {
  if (record.kind != Record::Kind::key && record.kind != Record::Kind::library) return;
  sink_.record(record, source, format_position());
  flush_periodically();
}

void Delivery::deliver_command(std::uint64_t db, const resp::Command& command) {
  if (is_in_transaction_ && !std::exchange(has_opened_transaction_, true)) {
    const Buffer name("MULTI");
    resp::Command multi;
    multi.append(name.view());
    sink_.command(db, multi, format_position());
  }
  sink_.command(db, command, format_position());
  ++tally_.commands_written;
  flush_periodically();
}

void Delivery::deliver_transaction_command(const command::SourceCommand& source) {
  is_in_transaction_ = source.info->name == "multi";
  if (!is_in_transaction_ && std::exchange(has_opened_transaction_, false))
    deliver_command(planner_.scope().map_db(source.db), source.command);
}

void Delivery::deliver_deletion(KeyName target) {
  Arena arena;
  resp::Command deletion;
  deletion.append(arena.store("DEL"));
  deletion.append(arena.store(target.key));
  deliver_command(target.db, deletion);
}

void Delivery::deliver_plan(const command::SourceCommand& source, const command::Plan& plan,
                            const SlotSet* shard_slots) {
  using Action = command::Plan::Action;
  if (plan.action == Action::barrier) return deliver_barrier(source, shard_slots);
  if (plan.action != Action::send && plan.action != Action::drop) fail_plan(plan);
  if (plan.action == Action::drop && source.command.view(1) != "__sentinel__:hello")
    ++tally_.commands_filtered;
  if (plan.action == Action::drop) return;
  for (const command::PlannedCommand& planned : plan.commands())
    deliver_command(plan.target_db, planned.command);
}

void Delivery::deliver_barrier(const command::SourceCommand& source, const SlotSet* shard_slots) {
  const filter::KeyScope& scope = planner_.scope();
  if (const std::string_view conflict = find_mapping_conflict(source, scope); !conflict.empty())
    fail(ErrorKind::no_resume, "{}", conflict);
  Arena arena;
  resp::Command command = map_db_arguments(source, scope, arena);
  std::optional<SlotSet> flushed_slots;
  if (source.info->kind == command::CommandKind::flush && shard_slots != nullptr && !shard_slots->all())
    flushed_slots = *shard_slots;
  if (source.info->kind == command::CommandKind::cluster) {
    flushed_slots = find_flushed_slots(*source.info, source.command);
    if (!flushed_slots) return;
    command.replace(0, arena.store("FLUSHALL"));
  }
  // No server accepts this form, so a consumer that replays it cannot delete the other shards' keys.
  if (flushed_slots) {
    command.erase(1, SIZE_MAX);
    command.append(arena.store("SLOTS"));
    for (const auto& [first, last] : list_slot_ranges(*flushed_slots)) {
      command.append(arena.store(std::to_string(first)));
      command.append(arena.store(std::to_string(last)));
    }
  }
  deliver_command(scope.map_db(source.db), command);
}

// The position advances to `file_rank` with the command's last event, unless that is inside a transaction.
void Delivery::deliver_stored_command(const Record& record, std::uint64_t file_rank) {
  command::for_each_chunk(record.stored, record.db, [&](const command::SourceCommand& source, bool is_last) {
    const bool is_transaction_command = source.info->kind == command::CommandKind::transaction;
    is_between_positions_ =
        !is_last || (is_transaction_command ? source.info->name == "multi" : is_in_transaction_);
    if (!is_between_positions_) position_.file_rank = file_rank;
    if (is_transaction_command) return deliver_transaction_command(source);
    if (source.info->kind == command::CommandKind::control) return;
    const command::Plan& plan = planner_.plan(source);
    if (plan.action == command::Plan::Action::resync || plan.action == command::Plan::Action::fail) {
      try {
        fail_plan(plan);
      } catch (const Error& error) {
        throw locate_error(error, source);
      }
    }
    deliver_plan(source, plan, nullptr);
  });
}

void Delivery::deliver_all(flow::Source& source, bool is_resumable, const Position& from) {
  position_ = {{}, source.total_bytes().value_or(0), from.file_rank};
  if (!from.is_start() && (!is_resumable || !from.streams.empty() || from.file_bytes != position_.file_bytes))
    fail(ErrorKind::no_resume,
         "the position to resume from belongs to another source, or to files that have changed since");
  bool is_in_snapshot = from.is_start();
  if (is_in_snapshot) sink_.mark(Sink::Mark::snapshot_start, format_position());
  position_.write_to(position_text_);
  const auto end_snapshot = [&] {
    if (std::exchange(is_in_snapshot, false)) sink_.mark(Sink::Mark::snapshot_end, format_position());
  };

  flow::EachRecord output([&](const flow::Batch& batch, const Record& record, flow::Tally& /*tally*/) {
    const std::uint64_t rank = batch.rank_of(record) + 1;
    if (rank <= from.file_rank || record.stored.size() == 0) return;
    if (record.kind == Record::Kind::command) {
      end_snapshot();
      return deliver_stored_command(record, is_resumable ? rank : 0);
    }
    // A snapshot that is resumed has had its start.
    if (record.kind == Record::Kind::key) is_in_snapshot = true;
    if (is_resumable && !is_in_transaction_) position_.file_rank = rank;
    deliver_record(record, *batch.source);
  });
  drive_("delivering", source, selector_.get(), output, tally_);
  end_snapshot();
  sink_.finish();
}

Position Delivery::deliver_snapshot(flow::Source& source, source::Feeds& feeds, bool has_events) {
  Position after;
  for (std::size_t shard = 0; shard < feeds.size(); ++shard)
    after.streams.push_back({feeds.at(shard)->replid(), feeds.at(shard)->first_offset(), 0});
  position_ = {};
  if (has_events) sink_.mark(Sink::Mark::snapshot_start, format_position());
  flow::EachRecord output([&](const flow::Batch& batch, const Record& record, flow::Tally& /*tally*/) {
    if (record.kind == Record::Kind::end) after.streams.at(batch.source->index).db = batch.source->stream_db;
    if (has_events) deliver_record(record, *batch.source);
  });
  flow::Tally unused;
  drive_("delivering", source, selector_.get(), output, has_events ? tally_ : unused);
  position_ = after;
  if (has_events) sink_.mark(Sink::Mark::snapshot_end, format_position());
  if (!has_events && sink_.confirms()) confirmations_.confirm(format_position());
  return after;
}

void Delivery::close() {
  if (!is_between_positions_) sink_.finish();
}

}  // namespace rdbkit::plugin
