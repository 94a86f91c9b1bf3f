#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rdbkit/rdb/stream.h"

namespace rdbkit::rdb {

/// Writes the state that it is given in `encoding`, without the parts that came after that.
class StreamStateWriter : public StreamStateVisitor {
 public:
  StreamStateWriter(Encoding encoding, Buffer& out) : encoding_(encoding), out_(out) {}

  void counters(const StreamCounters& counters) override;
  void group(const StreamGroup& group) override;
  void pending(const PendingEntry& entry) override;
  void consumers(std::uint64_t count) override;
  void consumer(const StreamConsumer& consumer) override;
  void consumer_pending(StreamId id) override;
  void nack_zone(std::uint64_t count) override;
  void nacked(StreamId id) override;
  void idempotency(const IdempotencySettings& settings) override;
  void producer(PaddedView name, std::uint64_t message_count) override;
  void message(PaddedView message_id, StreamId entry) override;
  void idempotency_counters(std::uint64_t added, std::uint64_t duplicates) override;

 private:
  Encoding encoding_;
  Buffer& out_;
};

/// Gathers entries, in ascending order, into one node.
class StreamNodeBuilder {
 public:
  explicit StreamNodeBuilder(BackLength form) : form_(form) {}

  /// `fields` holds names and values in turn.
  void add(StreamId id, const std::vector<std::string_view>& fields);
  [[nodiscard]] bool empty() const { return entry_count_ == 0; }
  /// Whether it is as large as a server's by default.
  [[nodiscard]] bool is_full() const { return entry_count_ >= 100 || body_.size() >= 4096; }
  /// Writes the node, and starts a new one.
  void write(Buffer& out);

 private:
  void append(std::string_view text);
  void append(std::uint64_t number);

  BackLength form_;
  StreamId first_id_;
  std::vector<std::string> names_;
  std::uint64_t entry_count_ = 0;
  std::uint64_t item_count_ = 0;
  Buffer body_;
};

}  // namespace rdbkit::rdb
