#include "rdbkit/plugin/plugin_format.h"

#include "rdbkit/flow/each_record.h"
#include "sinks.h"

namespace rdbkit::plugin {
namespace {

class PluginFormat final : public flow::Output {
 public:
  PluginFormat(const std::string& path, const format::Context& context)
      : sink_(open_library(path, {context.sink})) {
    sink_->mark(Sink::Mark::snapshot_start, "");
  }

  std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) override {
    return records_.make_worker(std::move(wait_for_turn));
  }
  void finish(flow::Tally& /*total*/) override {
    sink_->mark(Sink::Mark::snapshot_end, "");
    sink_->finish();
  }

 private:
  std::unique_ptr<Sink> sink_;
  flow::EachRecord records_{
      [this](const flow::Batch& batch, const rdb::Record& record, flow::Tally& /*tally*/) {
        if (record.kind == rdb::Record::Kind::key || record.kind == rdb::Record::Kind::library)
          sink_->record(record, *batch.source, "");
      }};
};

}  // namespace

std::unique_ptr<flow::Output> open_format(const std::string& path, const format::Context& context) {
  return std::make_unique<PluginFormat>(path, context);
}

}  // namespace rdbkit::plugin
