#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "rdbkit/io/cursor.h"
#include "rdbkit/rdb/listpack.h"
#include "rdbkit/rdb/types.h"

/// A stream is its nodes, each an id and a listpack of entries, followed by its state.
namespace rdbkit::rdb {

struct StreamId {
  static constexpr std::size_t kRawBytes = 16;
  static constexpr std::size_t kMaxTextSize = 2 * kMaxDecimalSize + 1;

  std::uint64_t ms = 0;
  std::uint64_t sequence = 0;

  [[nodiscard]] static StreamId from_raw(const char* bytes) {
    return {load_be64(bytes), load_be64(bytes + 8)};
  }
  /// Writes `ms-sequence` and returns the end. `out` must have room for kMaxTextSize bytes.
  char* put_text(char* out) const { return put_decimal(put(put_decimal(out, ms), "-"), sequence); }

  friend bool operator==(const StreamId&, const StreamId&) = default;
  friend std::strong_ordering operator<=>(const StreamId&, const StreamId&) = default;
};

/// Reads the string that precedes a node's listpack.
[[nodiscard]] StreamId read_stream_node_id(io::Cursor& in);

/// Calls `visitor.entry_begin(id, field_count)`, `entry_field(name, value)` and `entry_end()` for each
/// live entry of a node, whose listpack holds:
///
///   live count, deleted count, field count, field names, 0
///   per entry: flags, ms delta, sequence delta, body, the number of listpack entries before this one
///
/// With flag 2 the body is a value for each of the node's fields, else a count and that many pairs.
/// Flag 1 marks a deleted entry. `names` is scratch space.
template <typename Visitor>
void walk_stream_node(StreamId node_id, PaddedView listpack, std::vector<Element>& names, Visitor& visitor) {
  ListpackCursor in(listpack);
  const auto number = [&]() __attribute__((always_inline)) {
    const Element element = in.next();
    if (!element.is_integer()) fail(ErrorKind::corrupt, "a stream node holds text in place of a number");
    return static_cast<std::uint64_t>(element.integer());
  };
  std::uint64_t live = number();
  std::uint64_t deleted = number();
  names.clear();
  for (std::uint64_t left = number(); left > 0; --left) names.push_back(in.next());
  if (number() != 0) fail(ErrorKind::corrupt, "a stream node's field names do not end with 0");

  while (!in.at_end()) {
    const std::uint64_t flags = number();
    const bool is_live = (flags & 1) == 0;
    const bool shares_names = (flags & 2) != 0;
    const std::uint64_t ms = node_id.ms + number();
    const StreamId id = {ms, node_id.sequence + number()};
    const std::uint64_t count = shares_names ? names.size() : number();
    if (count > listpack.size()) fail(ErrorKind::corrupt, "a stream entry claims {} fields", count);
    if (is_live) visitor.entry_begin(id, count);
    for (std::uint64_t field = 0; field < count; ++field) {
      const Element name = shares_names ? names[field] : in.next();
      const Element value = in.next();
      if (is_live) visitor.entry_field(name, value);
    }
    if (is_live) visitor.entry_end();
    if (number() != (shares_names ? count + 3 : 2 * count + 4)) {
      fail(ErrorKind::corrupt, "stream entry {}-{} ends with a wrong size", id.ms, id.sequence);
    }
    --(is_live ? live : deleted);
  }
  if (live != 0 || deleted != 0) fail(ErrorKind::corrupt, "a stream node miscounts its entries");
  in.finish();
}

/// Members that are optional are missing from older encodings.
struct StreamCounters {
  struct History {
    StreamId first_id;
    StreamId max_deleted_id;
    std::uint64_t entries_added = 0;
  };

  std::uint64_t length = 0;  ///< as stored; some old dumps have it wrong
  StreamId last_id;
  std::optional<History> history;  ///< from Redis 7.0
  std::uint64_t group_count = 0;
};

struct StreamGroup {
  PaddedView name;
  StreamId last_delivered_id;
  std::optional<std::int64_t> entries_read;  ///< from 7.0; -1 for unknown
  std::uint64_t pending_count = 0;
};

struct PendingEntry {
  StreamId id;
  std::int64_t delivered_at_ms = 0;
  std::uint64_t delivery_count = 0;
};

struct StreamConsumer {
  PaddedView name;
  std::int64_t seen_at_ms = 0;
  std::optional<std::int64_t> active_at_ms;  ///< from 7.2; -1 for never
  std::uint64_t pending_count = 0;
};

/// Idempotent adding (IDMP), from Redis 8.6.
struct IdempotencySettings {
  static constexpr std::uint64_t kDefault = 100;

  std::uint64_t duration_seconds = kDefault;
  std::uint64_t max_ids = kDefault;
  std::uint64_t producer_count = 0;

  [[nodiscard]] bool is_default() const { return duration_seconds == kDefault && max_ids == kDefault; }
};

/// Receives a stream's state in file order. A name lives until the next group, consumer or producer.
class StreamStateVisitor {
 public:
  virtual ~StreamStateVisitor() = default;

  virtual void counters(const StreamCounters& /*counters*/) {}
  virtual void group(const StreamGroup& /*group*/) {}
  virtual void pending(const PendingEntry& /*entry*/) {}
  virtual void consumers(std::uint64_t /*count*/) {}
  virtual void consumer(const StreamConsumer& /*consumer*/) {}
  virtual void consumer_pending(StreamId /*id*/) {}
  /// From Redis 8.8: pending entries that XNACK has released, and that no consumer owns.
  virtual void nack_zone(std::uint64_t /*count*/) {}
  virtual void nacked(StreamId /*id*/) {}
  virtual void group_end() {}
  virtual void idempotency(const IdempotencySettings& /*settings*/) {}
  virtual void producer(PaddedView /*name*/, std::uint64_t /*message_count*/) {}
  virtual void message(PaddedView /*message_id*/, StreamId /*entry*/) {}
  virtual void idempotency_counters(std::uint64_t /*added*/, std::uint64_t /*duplicates*/) {}
};

/// Reads all that follows a stream's nodes.
void read_stream_state(io::Cursor& in, Encoding encoding, StreamStateVisitor& visitor);
[[nodiscard]] PendingEntry read_pending_entry(io::Cursor& in);

}  // namespace rdbkit::rdb
