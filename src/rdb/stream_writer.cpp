#include "rdbkit/rdb/stream_writer.h"

#include <algorithm>
#include <bit>

#include "rdbkit/rdb/primitives.h"

namespace rdbkit::rdb {
namespace {

void write_id(Buffer& out, StreamId id) {
  write_length(out, id.ms);
  write_length(out, id.sequence);
}

void write_raw_id(Buffer& out, StreamId id) {
  out.append_le(std::byteswap(id.ms));
  out.append_le(std::byteswap(id.sequence));
}

}  // namespace

void StreamStateWriter::counters(const StreamCounters& counters) {
  write_length(out_, counters.length);
  write_id(out_, counters.last_id);
  if (counters.history && encoding_ >= Encoding::stream_v2) {
    write_id(out_, counters.history->first_id);
    write_id(out_, counters.history->max_deleted_id);
    write_length(out_, counters.history->entries_added);
  }
  write_length(out_, counters.group_count);
}

void StreamStateWriter::group(const StreamGroup& group) {
  write_string(out_, group.name);
  write_id(out_, group.last_delivered_id);
  if (encoding_ >= Encoding::stream_v2)
    write_length(out_, static_cast<std::uint64_t>(group.entries_read.value_or(-1)));
  write_length(out_, group.pending_count);
}

void StreamStateWriter::pending(const PendingEntry& entry) {
  write_raw_id(out_, entry.id);
  out_.append_le(entry.delivered_at_ms);
  write_length(out_, entry.delivery_count);
}

void StreamStateWriter::consumers(std::uint64_t count) { write_length(out_, count); }

void StreamStateWriter::consumer(const StreamConsumer& consumer) {
  write_string(out_, consumer.name);
  out_.append_le(consumer.seen_at_ms);
  if (encoding_ >= Encoding::stream_v3) out_.append_le(consumer.active_at_ms.value_or(-1));
  write_length(out_, consumer.pending_count);
}

void StreamStateWriter::consumer_pending(StreamId id) { write_raw_id(out_, id); }

void StreamStateWriter::nack_zone(std::uint64_t count) {
  if (encoding_ >= Encoding::stream_v5) write_length(out_, count);
}

void StreamStateWriter::nacked(StreamId id) { write_raw_id(out_, id); }

void StreamStateWriter::idempotency(const IdempotencySettings& settings) {
  if (encoding_ < Encoding::stream_v4) return;
  write_length(out_, settings.duration_seconds);
  write_length(out_, settings.max_ids);
  write_length(out_, settings.producer_count);
}

void StreamStateWriter::producer(PaddedView name, std::uint64_t message_count) {
  if (encoding_ < Encoding::stream_v4) return;
  write_string(out_, name);
  write_length(out_, message_count);
}

void StreamStateWriter::message(PaddedView message_id, StreamId entry) {
  if (encoding_ < Encoding::stream_v4) return;
  write_string(out_, message_id);
  write_id(out_, entry);
}

void StreamStateWriter::idempotency_counters(std::uint64_t added, std::uint64_t duplicates) {
  if (encoding_ < Encoding::stream_v4) return;
  write_length(out_, added);
  write_length(out_, duplicates);
}

void StreamNodeBuilder::add(StreamId id, const std::vector<std::string_view>& fields) {
  const std::size_t count = fields.size() / 2;
  if (entry_count_++ == 0) {
    first_id_ = id;
    names_.clear();
    for (std::size_t field = 0; field < count; ++field) names_.emplace_back(fields[2 * field]);
    append(count);
    for (const std::string& name : names_) append(name);
    append(0);
  }
  bool shares_names = count == names_.size();
  for (std::size_t field = 0; shares_names && field < count; ++field)
    shares_names = fields[2 * field] == names_[field];

  append(shares_names ? 2 : 0);
  append(id.ms - first_id_.ms);
  append(id.sequence - first_id_.sequence);
  if (!shares_names) append(count);
  for (std::size_t index = shares_names ? 1 : 0; index < 2 * count; index += shares_names ? 2 : 1)
    append(fields[index]);
  append(shares_names ? count + 3 : 2 * count + 4);
}

void StreamNodeBuilder::write(Buffer& out) {
  Buffer counts;
  write_listpack_entry(counts, static_cast<std::int64_t>(entry_count_));
  write_listpack_entry(counts, 0);
  const std::uint64_t size = ListpackCursor::kHeaderBytes + counts.size() + body_.size() + 1;

  write_length(out, StreamId::kRawBytes);
  write_raw_id(out, first_id_);
  write_length(out, size);
  out.append_le(static_cast<std::uint32_t>(size));
  out.append_le(static_cast<std::uint16_t>(std::min<std::uint64_t>(item_count_ + 2, UINT16_MAX)));
  out.append(counts.view());
  out.append(body_.view());
  out.push('\xff');
  body_.clear();
  entry_count_ = item_count_ = 0;
}

void StreamNodeBuilder::append(std::string_view text) {
  write_listpack_entry(body_, text, form_);
  ++item_count_;
}

void StreamNodeBuilder::append(std::uint64_t number) {
  write_listpack_entry(body_, static_cast<std::int64_t>(number));
  ++item_count_;
}

}  // namespace rdbkit::rdb
