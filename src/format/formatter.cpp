#include "formatter.h"

namespace rdbkit::format {

Formatter::Formatter(const Context& context, const flow::Output::WaitForTurn& wait_for_turn)
    : settings_(context.settings),
      sink_(context.sink),
      out_(limits::kOutletBytes,
           [this, wait_for_turn](PaddedView bytes) {
             wait_for_turn();
             deliver(bytes);
           }),
      target_{.dialect = {}, .allow_loss = settings_.allow_loss, .now_ms = settings_.now_ms} {
  scratch_.before_large_node = wait_for_turn;
}

void Formatter::convert(const flow::Batch& batch, flow::Tally& tally) {
  if (source_ != batch.source) {
    source_ = batch.source;
    target_.dialect = settings_.target.for_dump(*source_);
    target_.now_ms = source_->get_reference_time_ms(settings_.now_ms);
  }
  tally_ = &tally;
  begin(batch);
  const std::uint64_t counted = batch.piece.closes() ? 1 : 0;
  batch.for_each([&](const rdb::Record& record) {
    if (record.kind == rdb::Record::Kind::key) [[likely]] {
      tally.keys[write_key(record, batch.piece)] += counted;
    } else {
      write_other(record);
    }
  });
  end();
}

void Formatter::join(const flow::Batch& /*batch*/, flow::Tally& /*tally*/) { out_.flush(); }

}  // namespace rdbkit::format
