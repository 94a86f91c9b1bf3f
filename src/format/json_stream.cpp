#include "json_stream.h"

#include <utility>

#include "rdbkit/format/cells.h"

namespace rdbkit::format {
namespace {

using rdb::StreamId;

// The dump announces what comes but not what has ended, so each call first closes what lies deeper.
class StateWriter final : public rdb::StreamStateVisitor {
 public:
  StateWriter(const Quoter& quoter, Buffer& out) : quoter_(quoter), out_(out) {}

  void close_to(std::size_t depth) {
    for (; closers_.size() > depth; closers_.pop_back()) {
      out_.push(closers_.back());
      is_first_ = false;
    }
  }

 private:
  static constexpr std::size_t kInGroups = 1;
  static constexpr std::size_t kInGroup = 2;
  static constexpr std::size_t kInConsumers = 3;
  static constexpr std::size_t kInIdempotency = 1;
  static constexpr std::size_t kInProducers = 2;

  void counters(const rdb::StreamCounters& counters) override {
    member("last_id", counters.last_id);
    if (counters.history) {
      member("first_id", counters.history->first_id);
      member("max_deleted_id", counters.history->max_deleted_id);
      member("entries_added", counters.history->entries_added);
    }
    open("groups", "[]");
  }
  void group(const rdb::StreamGroup& group) override {
    open("", "{}");
    member("name", group.name);
    member("last_delivered_id", group.last_delivered_id);
    if (group.entries_read && *group.entries_read >= 0) member("entries_read", *group.entries_read);
    open("pending", "[]");
  }
  void pending(const rdb::PendingEntry& entry) override {
    open("", "{}");
    member("id", entry.id);
    member("delivery_time", entry.delivered_at_ms);
    member("delivery_count", entry.delivery_count);
    close_to(closers_.size() - 1);
  }
  void consumers(std::uint64_t /*count*/) override {
    close_to(kInGroup);
    open("consumers", "[]");
  }
  void consumer(const rdb::StreamConsumer& consumer) override {
    close_to(kInConsumers);
    open("", "{}");
    member("name", consumer.name);
    member("seen_time", consumer.seen_at_ms);
    if (consumer.active_at_ms) member("active_time", *consumer.active_at_ms);
    open("pending", "[]");
  }
  void consumer_pending(StreamId id) override { member("", id); }
  void nack_zone(std::uint64_t count) override {
    close_to(kInGroup);
    if (count > 0) open("nacked", "[]");
  }
  void nacked(StreamId id) override { member("", id); }
  void group_end() override { close_to(kInGroups); }

  void idempotency(const rdb::IdempotencySettings& settings) override {
    close_to(0);
    open("idempotency", "{}");
    member("duration", settings.duration_seconds);
    member("max_size", settings.max_ids);
    open("producers", "[]");
  }
  void producer(PaddedView name, std::uint64_t /*message_count*/) override {
    close_to(kInProducers);
    open("", "{}");
    member("name", name);
    open("messages", "[]");
  }
  void message(PaddedView message_id, StreamId entry) override {
    open("", "{}");
    member("message_id", message_id);
    member("id", entry);
    close_to(closers_.size() - 1);
  }
  void idempotency_counters(std::uint64_t added, std::uint64_t duplicates) override {
    close_to(kInIdempotency);
    member("added", added);
    member("duplicates", duplicates);
  }

  // An empty name stands for an element of an array.
  void label(std::string_view name) {
    if (!std::exchange(is_first_, false)) out_.push(',');
    if (name.empty()) return;
    out_.push('"');
    out_.append(name);
    out_.append("\":");
  }
  void open(std::string_view name, std::string_view brackets) {
    label(name);
    out_.push(brackets.front());
    closers_.push_back(brackets.back());
    is_first_ = true;
  }
  template <typename Value>
  void member(std::string_view name, const Value& value) {
    label(name);
    if constexpr (std::is_same_v<Value, StreamId>) {
      write_json_id(out_, value);
    } else if constexpr (std::is_same_v<Value, PaddedView>) {
      quoter_.write(out_, value);
    } else {
      write_decimal(out_, value);
    }
  }

  const Quoter& quoter_;
  Buffer& out_;
  std::string closers_;
  bool is_first_ = false;
};

}  // namespace

void write_json_stream_state(io::Cursor& in, rdb::Encoding encoding, const Quoter& quoter, Buffer& out) {
  StateWriter writer(quoter, out);
  rdb::read_stream_state(in, encoding, writer);
  writer.close_to(0);
}

}  // namespace rdbkit::format
