#include "stream_value.h"

#include "rdbkit/rdb/stream_writer.h"
#include "rdbkit/rdb/walker.h"

namespace rdbkit::convert {
namespace {

using rdb::Encoding;

constexpr std::string_view kNackConsumer = "rdbkit-nacked";

class StateSurvey final : public rdb::StreamStateVisitor {
 public:
  StateSurvey(const rdb::Dialect& dialect, Plan& plan) : dialect_(dialect), plan_(plan) {}

  [[nodiscard]] std::uint64_t stored_length() const { return stored_length_; }

 private:
  void counters(const rdb::StreamCounters& counters) override { stored_length_ = counters.length; }
  void consumer(const rdb::StreamConsumer& consumer) override {
    if (!consumer.name.starts_with(kNackConsumer)) return;
    plan_.nack_consumer_suffix =
        std::max(plan_.nack_consumer_suffix, consumer.name.size() - kNackConsumer.size() + 1);
  }
  void nack_zone(std::uint64_t count) override {
    if (dialect_.reads(Encoding::stream_v5)) return;
    plan_.groups_with_nacks.push_back(count > 0);
    plan_.losses[rdb::Loss::nacked_entry] += count;
  }
  void idempotency(const rdb::IdempotencySettings& settings) override {
    if (!settings.is_default()) lose_idempotency();
  }
  void producer(PaddedView /*name*/, std::uint64_t message_count) override {
    if (message_count > 0) lose_idempotency();
  }
  void lose_idempotency() {
    if (!dialect_.reads(Encoding::stream_v4)) plan_.losses[rdb::Loss::idempotency] = 1;
  }

  const rdb::Dialect& dialect_;
  Plan& plan_;
  std::uint64_t stored_length_ = 0;
};

struct StreamSurvey : rdb::Visitor {
  StreamSurvey(const rdb::Dialect& surveyed_for, rdb::BackLength wanted, Plan& planned)
      : dialect(surveyed_for), form(wanted), plan(planned) {}

  [[nodiscard]] bool opens_node(std::uint64_t size) const {
    return plan.count || size > rdb::kSmallestDisputedEntry;
  }
  void node(const rdb::Node& node) {
    plan.rewrites = plan.rewrites || rdb::size_if_repacked(node.bytes, form);
  }
  void entry_end() {
    if (plan.count) ++*plan.count;
  }
  void tail(io::Cursor& in, Encoding encoding) {
    const std::uint64_t stored_length = survey_stream_state(in, encoding, dialect, plan);
    plan.rewrites = plan.rewrites || plan.count.value_or(stored_length) != stored_length;
  }

  const rdb::Dialect& dialect;
  rdb::BackLength form;
  Plan& plan;
};

// Writes a stream's state as planned: with its entries counted again, and a consumer for what was NACKed.
class StateWriter final : public rdb::StreamStateWriter {
 public:
  StateWriter(const Plan& plan, Buffer& out) : StreamStateWriter(plan.encoding, out), plan_(plan) {}

  void counters(const rdb::StreamCounters& stored) override {
    rdb::StreamCounters counted = stored;
    counted.length = plan_.count.value_or(stored.length);
    StreamStateWriter::counters(counted);
  }
  void consumers(std::uint64_t count) override {
    StreamStateWriter::consumers(count + (adopts_nacks() ? 1 : 0));
  }
  void nack_zone(std::uint64_t count) override {
    if (!adopts_nacks()) return StreamStateWriter::nack_zone(count);
    const Buffer name(nack_consumer_name(plan_));
    consumer({.name = name.view(), .seen_at_ms = 0, .active_at_ms = -1, .pending_count = count});
  }
  void group_end() override { ++group_index_; }

 private:
  [[nodiscard]] bool adopts_nacks() const {
    return group_index_ < plan_.groups_with_nacks.size() && plan_.groups_with_nacks[group_index_];
  }

  const Plan& plan_;
  std::size_t group_index_ = 0;
};

// Copies the stored bytes, except for the nodes that must be packed again and the state.
struct StreamWriter : rdb::Visitor {
  StreamWriter(const io::ByteRange& stored, const Plan& planned, rdb::BackLength wanted, Buffer& buffer)
      : value(stored), copied(stored.offset()), plan(planned), form(wanted), out(buffer) {}

  static bool opens_node(std::uint64_t size) { return size > rdb::kSmallestDisputedEntry; }
  void node(const rdb::Node& node) {
    const std::optional<std::size_t> size = rdb::size_if_repacked(node.bytes, form);
    if (!size) return;
    value.between(copied, node.stored.offset()).append_to(out);
    rdb::write_length(out, *size);
    rdb::repack(node.bytes, form, *size, out);
    copied = node.stored.end();
  }
  void tail(io::Cursor& in, Encoding encoding) {
    value.between(copied, in.offset()).append_to(out);
    StateWriter writer(plan, out);
    rdb::read_stream_state(in, encoding, writer);
  }

  io::ByteRange value;
  std::uint64_t copied;
  const Plan& plan;
  rdb::BackLength form;
  Buffer& out;
};

}  // namespace

std::uint64_t survey_stream_state(io::Cursor& in, Encoding encoding, const rdb::Dialect& dialect,
                                  Plan& plan) {
  StateSurvey survey(dialect, plan);
  rdb::read_stream_state(in, encoding, survey);
  return survey.stored_length();
}

std::string nack_consumer_name(const Plan& plan) {
  return std::string(kNackConsumer) + std::string(plan.nack_consumer_suffix, '+');
}

void plan_stream(const rdb::Record& record, const rdb::Dialect& dialect, rdb::Scratch& scratch, Plan& plan) {
  if (!dialect.back_length) return;
  for (const Encoding older :
       {Encoding::stream_v4, Encoding::stream_v3, Encoding::stream_v2, Encoding::stream_v1}) {
    if (!dialect.reads(plan.encoding)) plan.encoding = older;
  }
  plan.rewrites = plan.encoding != record.encoding;
  // Redis 8.8 refuses the wrong lengths that some older dumps hold.
  if (dialect.reads(Encoding::stream_v5) && record.encoding != Encoding::stream_v5) plan.count = 0;
  StreamSurvey survey(dialect, *dialect.back_length, plan);
  walk(record, scratch, survey);
}

void write_stream(const rdb::Record& record, const Plan& plan, const rdb::Dialect& dialect,
                  rdb::Scratch& scratch, Buffer& out) {
  StreamWriter writer(record.value(), plan, dialect.back_length.value_or(rdb::BackLength::padded), out);
  walk(record, scratch, writer);
}

}  // namespace rdbkit::convert
