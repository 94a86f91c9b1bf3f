// The number of keys of each type that occurs, then their total, as two CSV rows or one JSON object.

#include <fmt/format.h>

#include <vector>

#include "formats.h"

namespace rdbkit::format {
namespace {

using TypeCounts = EnumCounts<rdb::Type, rdb::kTypeCount>;

class Counter final : public flow::Output::Worker {
 public:
  explicit Counter(TypeCounts& total) : total_(total) {}

  void convert(const flow::Batch& batch, flow::Tally& tally) override {
    counts_ = {};
    for (const rdb::Record& record : batch.list) {
      if (record.kind == rdb::Record::Kind::key) ++counts_[record.type];
    }
    tally.keys[flow::Fate::written] += counts_.total();
  }
  void join(const flow::Batch& /*batch*/, flow::Tally& /*tally*/) override { total_ += counts_; }

 private:
  TypeCounts& total_;
  TypeCounts counts_;
};

class CountOutput final : public flow::Output {
 public:
  explicit CountOutput(Context context) : context_(std::move(context)) {}

  std::unique_ptr<Worker> make_worker(WaitForTurn /*wait_for_turn*/) override {
    return std::make_unique<Counter>(total_);
  }

  void finish(flow::Tally& /*total*/) override {
    const char delimiter = context_.settings.delimiter;
    std::string names;
    std::string counts;
    std::string members;
    total_.for_each([&](rdb::Type type, std::uint64_t count) {
      names += fmt::format("{}{}", name_of(type), delimiter);
      counts += fmt::format("{}{}", count, delimiter);
      members += fmt::format("\"{}\":{},", name_of(type), count);
    });
    context_.sink.write(context_.settings.tables_as_jsonl
                            ? fmt::format("{{{}\"summary\":{}}}\n", members, total_.total())
                            : fmt::format("{}summary\n{}{}\n", names, counts, total_.total()));
  }

 private:
  Context context_;
  TypeCounts total_;
};

}  // namespace

std::unique_ptr<flow::Output> open_count(const Context& context) {
  return std::make_unique<CountOutput>(context);
}

}  // namespace rdbkit::format
