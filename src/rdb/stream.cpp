#include "rdbkit/rdb/stream.h"

#include "rdbkit/rdb/primitives.h"

namespace rdbkit::rdb {
namespace {

StreamId read_id(io::Cursor& in) {
  const std::uint64_t ms = read_length(in);
  return {ms, read_length(in)};
}

StreamId read_raw_id(io::Cursor& in) { return StreamId::from_raw(in.take(StreamId::kRawBytes)); }

class StateReader {
 public:
  StateReader(io::Cursor& in, Encoding encoding, StreamStateVisitor& visitor)
      : in_(in), encoding_(encoding), visitor_(visitor) {}

  void read() {
    StreamCounters counters;
    counters.length = read_length(in_);
    counters.last_id = read_id(in_);
    if (encoding_ >= Encoding::stream_v2) counters.history = {read_id(in_), read_id(in_), read_length(in_)};
    counters.group_count = read_length(in_);
    visitor_.counters(counters);
    for (std::uint64_t left = counters.group_count; left > 0; --left) read_group();
    if (encoding_ >= Encoding::stream_v4) read_idempotency();
  }

 private:
  void read_group() {
    StreamGroup group;
    group.name = copy_string(in_, outer_name_);
    group.last_delivered_id = read_id(in_);
    if (encoding_ >= Encoding::stream_v2) group.entries_read = static_cast<std::int64_t>(read_length(in_));
    group.pending_count = read_length(in_);
    visitor_.group(group);
    for (std::uint64_t left = group.pending_count; left > 0; --left)
      visitor_.pending(read_pending_entry(in_));

    const std::uint64_t consumer_count = read_length(in_);
    visitor_.consumers(consumer_count);
    for (std::uint64_t left = consumer_count; left > 0; --left) read_consumer();

    if (encoding_ >= Encoding::stream_v5) {
      const std::uint64_t count = read_length(in_);
      visitor_.nack_zone(count);
      for (std::uint64_t left = count; left > 0; --left) visitor_.nacked(read_raw_id(in_));
    }
    visitor_.group_end();
  }

  void read_consumer() {
    StreamConsumer consumer;
    consumer.name = copy_string(in_, inner_name_);
    consumer.seen_at_ms = in_.fixed<std::int64_t>();
    if (encoding_ >= Encoding::stream_v3) consumer.active_at_ms = in_.fixed<std::int64_t>();
    consumer.pending_count = read_length(in_);
    visitor_.consumer(consumer);
    for (std::uint64_t left = consumer.pending_count; left > 0; --left) {
      visitor_.consumer_pending(read_raw_id(in_));
    }
  }

  void read_idempotency() {
    const IdempotencySettings settings = {read_length(in_), read_length(in_), read_length(in_)};
    visitor_.idempotency(settings);
    for (std::uint64_t producers = settings.producer_count; producers > 0; --producers) {
      const PaddedView name = copy_string(in_, outer_name_);
      const std::uint64_t count = read_length(in_);
      visitor_.producer(name, count);
      for (std::uint64_t left = count; left > 0; --left) {
        const PaddedView message_id = copy_string(in_, inner_name_);
        visitor_.message(message_id, read_id(in_));
      }
    }
    const std::uint64_t added = read_length(in_);
    visitor_.idempotency_counters(added, read_length(in_));
  }

  io::Cursor& in_;
  Encoding encoding_;
  StreamStateVisitor& visitor_;
  Buffer outer_name_;
  Buffer inner_name_;
};

}  // namespace

StreamId read_stream_node_id(io::Cursor& in) {
  const StringHeader header = read_string_header(in);
  if (header.size != StreamId::kRawBytes) fail_at(in, "a stream node's id has {} bytes", header.size);
  if (header.form == StringHeader::Form::plain) return read_raw_id(in);
  Buffer id;
  return StreamId::from_raw(copy_string(in, header, id).data());
}

PendingEntry read_pending_entry(io::Cursor& in) {
  return {read_raw_id(in), in.fixed<std::int64_t>(), read_length(in)};
}

void read_stream_state(io::Cursor& in, Encoding encoding, StreamStateVisitor& visitor) {
  StateReader(in, encoding, visitor).read();
}

}  // namespace rdbkit::rdb
