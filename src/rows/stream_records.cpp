// A stream's records hold first what needs it empty (see convert/stream_commands.cpp), then the entries, and
// then the counters.

#include "key_records.h"
#include "rdbkit/convert/pending_index.h"
#include "rdbkit/rdb/walker.h"

namespace rdbkit::rows {
namespace {

using rdb::StreamId;
using Kind = Node::Kind;

// One object in one of a record's arrays.
class Item {
 public:
  Item(KeyRecords& records, PaddedView section)
      : records_(records),
        items_(records.section(section, Kind::array)),
        index_(items_.open({}, Kind::object)) {}

  Item& text(PaddedView name, std::string_view value) { return add(name, records_.keep(value), Kind::text); }
  Item& id(PaddedView name, StreamId value) { return add(name, records_.keep(value), Kind::word); }
  template <std::integral Integer>
  Item& number(PaddedView name, Integer value) {
    return add(name, records_.keep(value), Kind::integer);
  }

 private:
  Item& add(PaddedView name, PaddedView value, Kind kind) {
    items_.add(name, value, kind);
    items_.close(index_);
    return *this;
  }

  KeyRecords& records_;
  Row& items_;
  std::size_t index_;
};

class Groups final : public rdb::StreamStateVisitor {
 public:
  Groups(KeyRecords& records, const io::ByteRange& state, const io::Cursor& in)
      : records_(records), in_(in), index_(state) {}

 private:
  void group(const rdb::StreamGroup& group) override {
    group_ = group.name;
    Item(records_, "groups"_padded).text("name"_padded, group_).id("lastId"_padded, group.last_delivered_id);
    index_.reset(group.pending_count, in_.offset());
  }
  void pending(const rdb::PendingEntry& entry) override { index_.add(entry.id, in_.offset()); }
  void consumer(const rdb::StreamConsumer& consumer) override {
    consumer_ = consumer.name;
    Item(records_, "consumers"_padded).text("group"_padded, group_).text("name"_padded, consumer_);
  }
  void consumer_pending(StreamId id) override { add_pending(id).text("consumer"_padded, consumer_); }
  void nacked(StreamId id) override { add_pending(id); }

  void idempotency(const rdb::IdempotencySettings& settings) override {
    if (!settings.is_default())
      Item(records_, "idempotency"_padded)
          .number("duration"_padded, settings.duration_seconds)
          .number("maxSize"_padded, settings.max_ids);
  }
  void producer(PaddedView name, std::uint64_t /*message_count*/) override { producer_ = name; }
  void message(PaddedView message_id, StreamId entry) override {
    Item(records_, "messages"_padded)
        .text("producer"_padded, producer_)
        .text("message"_padded, message_id)
        .id("id"_padded, entry);
  }

  Item add_pending(StreamId id) {
    const rdb::PendingEntry entry = index_.find(id);
    return Item(records_, "pending"_padded)
        .text("group"_padded, group_)
        .id("id"_padded, id)
        .number("time"_padded, entry.delivered_at_ms)
        .number("count"_padded, entry.delivery_count);
  }

  KeyRecords& records_;
  const io::Cursor& in_;
  convert::PendingIndex index_;
  PaddedView group_;
  PaddedView consumer_;
  PaddedView producer_;
};

class Counters final : public rdb::StreamStateVisitor {
 public:
  explicit Counters(KeyRecords& records) : records_(records) {}

  void finish() {
    records_.add_single("lastId"_padded, records_.keep(counters_.last_id), Kind::word);
    const auto history = counters_.history.value_or(rdb::StreamCounters::History{{}, {}, counters_.length});
    records_.add_single("entriesAdded"_padded, records_.keep(history.entries_added), Kind::integer);
    records_.add_single("maxDeletedId"_padded, records_.keep(history.max_deleted_id), Kind::word);
  }

 private:
  void counters(const rdb::StreamCounters& counters) override { counters_ = counters; }
  void group(const rdb::StreamGroup& group) override {
    if (!group.entries_read) return;
    Item(records_, "entriesRead"_padded)
        .text("group"_padded, group.name)
        .id("lastId"_padded, group.last_delivered_id)
        .number("count"_padded, *group.entries_read);
  }

  KeyRecords& records_;
  rdb::StreamCounters counters_;
};

struct Entries : rdb::Visitor {
  explicit Entries(KeyRecords& out) : records(out) {}

  void entry_begin(StreamId id, std::uint64_t /*field_count*/) {
    items = &records.section("value"_padded, Kind::array);
    entry = items->open({}, Kind::object);
    items->add("stream"_padded, records.keep(std::string_view(records.key())));
    items->add("id"_padded, records.keep(id), Kind::word);
    body = items->open("body"_padded, Kind::fields);
  }
  void entry_field(const rdb::Element& name, const rdb::Element& value) {
    items->add(records.keep(name), records.keep(value));
  }
  void entry_end() const {
    items->close(body);
    items->close(entry);
  }
  void tail(io::Cursor& in, rdb::Encoding encoding) {
    Counters counters(records);
    rdb::read_stream_state(in, encoding, counters);
    counters.finish();
  }

  KeyRecords& records;
  Row* items = nullptr;
  std::size_t entry = 0;
  std::size_t body = 0;
};

}  // namespace

void write_stream(const rdb::Record& key, rdb::Scratch& scratch, KeyRecords& records) {
  const io::ByteRange state = rdb::find_tail(key, scratch);
  io::RangeCursor in(state, scratch.window);
  Groups groups(records, state, in);
  rdb::read_stream_state(in, key.encoding, groups);
  Entries entries(records);
  walk(key, scratch, entries);
}

}  // namespace rdbkit::rows
