#include "stream_commands.h"

#include <utility>

#include "rdbkit/convert/command.h"
#include "rdbkit/convert/pending_index.h"
#include "rdbkit/convert/stream_builder.h"
#include "rdbkit/rdb/walker.h"
#include "stream_value.h"

namespace rdbkit::convert {
namespace {

using rdb::Encoding;
using rdb::StreamId;

struct WriteToOutlet {
  void operator()(const auto&... words) const { write_command(out, words...); }

  Outlet& out;
};
using Builder = StreamBuilder<PaddedView, WriteToOutlet>;

class GroupCommands final : public rdb::StreamStateVisitor {
 public:
  GroupCommands(const Rebuilder::Task& task, const io::ByteRange& state, const io::Cursor& in,
                std::string nack_consumer, Outlet& out)
      : dialect_(task.target.dialect),
        in_(in),
        builder_(task.key, {out}),
        index_(state),
        nack_consumer_(std::move(nack_consumer)) {}

 private:
  void counters(const rdb::StreamCounters& /*counters*/) override { builder_.create(); }
  void group(const rdb::StreamGroup& group) override {
    group_ = group.name;
    builder_.add_group(group_, group.last_delivered_id);
    index_.reset(group.pending_count, in_.offset());
  }
  void pending(const rdb::PendingEntry& entry) override {
    index_.add(entry.id, in_.offset());
    builder_.add_stand_in(entry.id);
  }
  void consumer(const rdb::StreamConsumer& consumer) override {
    consumer_ = consumer.name;
    if (consumer.pending_count == 0) builder_.add_consumer(group_, consumer_);
  }
  void consumer_pending(StreamId id) override { claim(consumer_, id); }
  void nacked(StreamId id) override {
    if (!dialect_.reads(Encoding::stream_v5)) return claim(nack_consumer_, id);
    builder_.nack(group_, id, index_.find(id).delivery_count);
  }
  void group_end() override { builder_.remove_stand_ins(); }

  void idempotency(const rdb::IdempotencySettings& settings) override {
    if (settings.is_default() || !dialect_.reads(Encoding::stream_v4)) return;
    builder_.limit_messages(settings.duration_seconds, settings.max_ids);
  }
  void producer(PaddedView name, std::uint64_t /*message_count*/) override { producer_ = name; }
  void message(PaddedView message_id, StreamId entry) override {
    if (dialect_.reads(Encoding::stream_v4)) builder_.add_message(producer_, message_id, entry);
  }

  void claim(std::string_view consumer, StreamId id) {
    const rdb::PendingEntry entry = index_.find(id);
    builder_.claim(group_, consumer, id, entry.delivered_at_ms, entry.delivery_count);
  }

  const rdb::Dialect& dialect_;
  const io::Cursor& in_;
  Builder builder_;
  PendingIndex index_;
  std::string nack_consumer_;
  PaddedView group_;
  PaddedView consumer_;
  PaddedView producer_;
};

class CounterCommands final : public rdb::StreamStateVisitor {
 public:
  CounterCommands(const Rebuilder::Task& task, Outlet& out)
      : builder_(task.key, {out}),
        has_history_(task.target.dialect.reads(Encoding::stream_v2)),
        is_native_(task.target.dialect.is_native()) {}

 private:
  void counters(const rdb::StreamCounters& counters) override {
    if (!has_history_ || (!counters.history && is_native_)) return builder_.set_last_id(counters.last_id);
    // A server that loads an older stream starts its history like this. Stand-ins must not count.
    const auto history = counters.history.value_or(rdb::StreamCounters::History{{}, {}, counters.length});
    builder_.set_history(counters.last_id, history.entries_added, history.max_deleted_id);
  }
  void group(const rdb::StreamGroup& group) override {
    if (!has_history_ || !group.entries_read) return;
    builder_.set_entries_read(group.name, group.last_delivered_id, *group.entries_read);
  }

  Builder builder_;
  bool has_history_;
  bool is_native_;
};

struct EntryCommands : rdb::Visitor {
  EntryCommands(const Rebuilder::Task& work, Outlet& outlet) : task(work), out(outlet) {}

  void entry_begin(StreamId id, std::uint64_t field_count) {
    begin_command(out, 2 * field_count, "xadd", task.key, id);
  }
  void entry_field(const rdb::Element& name, const rdb::Element& value) { write_arguments(out, name, value); }
  void tail(io::Cursor& in, Encoding encoding) {
    CounterCommands counters(task, out);
    rdb::read_stream_state(in, encoding, counters);
  }

  const Rebuilder::Task& task;
  Outlet& out;
};

void write_groups(const Rebuilder::Task& task, rdb::Scratch& scratch, Outlet& out) {
  const io::ByteRange state = rdb::find_tail(task.record, scratch, task.piece);
  Plan plan(task.record);
  if (!task.target.dialect.reads(task.record.encoding)) {
    io::RangeCursor in(state, scratch.window);
    survey_stream_state(in, task.record.encoding, task.target.dialect, plan);
    task.target.lose(plan.losses, task.losses);
  }
  io::RangeCursor in(state, scratch.window);
  GroupCommands groups(task, state, in, nack_consumer_name(plan), out);
  rdb::read_stream_state(in, task.record.encoding, groups);
}

}  // namespace

void write_stream_commands(const Rebuilder::Task& task, rdb::Scratch& scratch, Outlet& out) {
  if (task.piece.opens()) write_groups(task, scratch, out);
  EntryCommands entries(task, out);
  walk(task.record, scratch, entries, task.piece);
}

}  // namespace rdbkit::convert
