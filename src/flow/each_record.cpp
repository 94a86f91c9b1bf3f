#include "rdbkit/flow/each_record.h"

namespace rdbkit::flow {
namespace {

class Caller final : public Output::Worker {
 public:
  explicit Caller(const EachRecord::Handler& handler) : handler_(handler) {}

  void convert(const Batch& /*batch*/, Tally& /*tally*/) override {}
  void join(const Batch& batch, Tally& tally) override {
    batch.for_each([&](const rdb::Record& record) {
      handler_(batch, record, tally);
      if (record.kind == rdb::Record::Kind::key) ++tally.keys[Fate::written];
    });
  }

 private:
  const EachRecord::Handler& handler_;
};

}  // namespace

std::unique_ptr<Output::Worker> EachRecord::make_worker(WaitForTurn /*wait_for_turn*/) {
  return std::make_unique<Caller>(handler_);
}

}  // namespace rdbkit::flow
