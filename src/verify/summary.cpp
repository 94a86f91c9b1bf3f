#include "summary.h"

namespace rdbkit::verify {
namespace {

using rdb::Loss;
using rdb::Record;
using rdb::Type;

struct Shared {
  Settings& settings;
  const std::function<std::unique_ptr<SummaryHandler>()>& make_handler;
  std::int64_t now_ms = settings.get_time_ms();
  Libraries libraries{};
  Summary pieces_so_far{};
};

bool is_lost(Type type, const rdb::LossCounts& losses) {
  return (type == Type::stream && losses[Loss::stream] > 0) ||
         (type == Type::array && losses[Loss::array] > 0) ||
         (type == Type::vectorset && losses[Loss::vector_set] > 0) ||
         (type == Type::module && losses[Loss::module_value] > 0);
}

class Summariser final : public flow::Output::Worker {
 public:
  Summariser(Shared& shared, flow::Output::WaitForTurn wait_for_turn)
      : shared_(shared), handler_(shared.make_handler()) {
    scratch_.before_large_node = std::move(wait_for_turn);
    const rdb::LossCounts& losses = shared.settings.accepted_losses;
    digest_settings_.ignores_consumers = losses[Loss::nacked_entry] > 0;
    digest_settings_.ignores_idle_consumers = shared.settings.ignores_idle_consumers;
    digest_settings_.ignores_delivery_counts = shared.settings.ignores_idle_consumers;
    if (losses[Loss::field_ttl] > 0) {
      digest_settings_.due_before_ms = shared.settings.lost_at_ms;
    } else {
      digest_settings_.on_expiring_field = [this](const convert::ExpiringField& field) { add(field); };
    }
  }

  void convert(const flow::Batch& batch, flow::Tally& tally) override {
    batch.for_each([&](const Record& record) {
      if (record.kind != Record::Kind::key) return;
      if (batch.piece.closes()) ++tally.keys[flow::Fate::written];
      key_ = &record;
      summary_ = {.digest = {},
                  .deadline_ms = record.expires() ? std::max<std::int64_t>(record.expire_at_ms, 1) : 0,
                  .rank = batch.rank_of(record),
                  .type = rdb::client_type(record.type)};
      summary_.digest = convert::digest_of(record, batch.piece, digest_settings_, scratch_);
      if (batch.piece.part == rdb::Piece::Part::whole) pass_on(record, summary_);
    });
  }

  void join(const flow::Batch& batch, flow::Tally& /*tally*/) override {
    if (batch.piece.part != rdb::Piece::Part::whole) join_piece(batch);
    handler_->join();
    if (const std::optional<ClockSample>& clock = batch.source->server_clock) {
      std::optional<std::int64_t>& lead_ms = shared_.settings.clock_lead_ms;
      lead_ms = std::min(lead_ms.value_or(clock->lead_ms), clock->lead_ms);
    }
    for (const Record& record : batch.list) {
      if (record.kind == Record::Kind::library) shared_.libraries[rdb::library_name(record.key)] = record.key;
    }
  }

 private:
  void add(const convert::ExpiringField& field) {
    handler_->expiring_field(*key_, field);
    summary_.has_expiring_fields = true;
    if (field.expire_at_ms < shared_.now_ms) return;
    summary_.expiring_content += field.content;
    ++summary_.expiring_count;
  }

  void join_piece(const flow::Batch& batch) {
    Summary& sum = shared_.pieces_so_far;
    if (batch.piece.opens()) {
      sum = summary_;
      return;
    }
    sum.digest.add(summary_.digest);
    sum.expiring_content += summary_.expiring_content;
    sum.expiring_count += summary_.expiring_count;
    sum.has_expiring_fields = sum.has_expiring_fields || summary_.has_expiring_fields;
    if (batch.piece.closes()) pass_on(batch.list.front(), sum);
  }

  // A server drops a collection without elements as it loads it.
  void pass_on(const Record& key, const Summary& summary) {
    const bool is_empty = summary.digest.length == 0 && !summary.has_expiring_fields &&
                          key.type != Type::string && !rdb::has_tail(key.encoding);
    if (!is_empty && !is_lost(key.type, shared_.settings.accepted_losses)) handler_->key(key, summary);
  }

  Shared& shared_;
  std::unique_ptr<SummaryHandler> handler_;
  convert::DigestSettings digest_settings_;
  rdb::Scratch scratch_;
  const Record* key_ = nullptr;
  Summary summary_;
};

class SummaryOutput final : public flow::Output {
 public:
  explicit SummaryOutput(Shared& shared) : shared_(shared) {}

  std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) override {
    return std::make_unique<Summariser>(shared_, std::move(wait_for_turn));
  }
  [[nodiscard]] bool wants_pieces(const Record& /*key*/, const rdb::DumpInfo& /*source*/) const override {
    return true;
  }
  [[nodiscard]] bool decodes(const Record& /*key*/) const override { return true; }

 private:
  Shared& shared_;
};

}  // namespace

Libraries summarise(const flow::Passes& source, std::string activity, Settings& settings, flow::Tally& tally,
                    const std::function<std::unique_ptr<SummaryHandler>()>& make_handler) {
  Shared shared = {settings, make_handler};
  SummaryOutput output(shared);
  source.run(std::move(activity), output, tally);
  return std::move(shared.libraries);
}

}  // namespace rdbkit::verify
