// One page about a dump's memory, which needs nothing from the network. The page itself is in page/.

#include "formats.h"
#include "html_data.h"

namespace rdbkit::format {
namespace {

constexpr std::string_view kPage =
#include "page.inc"
    ;

class HtmlFormatter final : public SizingFormatter {
 public:
  HtmlFormatter(SizingOutput& output, const flow::Output::WaitForTurn& wait_for_turn, PageFacts& facts)
      : SizingFormatter(output, wait_for_turn), facts_(facts), counter_(facts.prefixes) {}

 private:
  flow::Fate take(const SizedKey& key) override {
    counter_.add(key);
    census_.add(key, source().created_at_ms.value_or(settings().now_ms));
    if (key.size.total_bytes >= settings().min_bytes)
      facts_.largest.consider(key, key.size.total_bytes, largest_);
    if (key.record.usage != rdb::Record::Usage::unknown)
      facts_.by_usage.consider(key,
                               std::uint64_t{key.record.usage_value} << 31 |
                                   std::min<std::uint64_t>(key.size.total_bytes, INT32_MAX),
                               by_usage_);
    return flow::Fate::written;
  }
  void end() override { counter_.prepare(); }
  void gather() override {
    counter_.gather();
    facts_.census.take(census_);
    facts_.largest.add(largest_);
    facts_.by_usage.add(by_usage_);
    facts_.sources[source().index] = {source().name, source().created_at_ms};
  }

  PageFacts& facts_;
  Prefixes::Counter counter_;
  Census census_;
  std::vector<LargestKeys::Key> largest_;
  std::vector<LargestKeys::Key> by_usage_;
};

class HtmlOutput final : public SizingOutput {
 public:
  explicit HtmlOutput(const Context& context)
      : SizingOutput(context),
        facts_{Prefixes(context), LargestKeys(context.settings.largest.value_or(LargestKeys::kMostKeys))} {}

  std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) override {
    return std::make_unique<HtmlFormatter>(*this, wait_for_turn, facts_);
  }

  void finish(flow::Tally& /*total*/) override {
    constexpr std::string_view kPlace = "{{data}}";
    std::string page(kPage);
    context().sink.write(page.replace(page.find(kPlace), kPlace.size(), page_data(facts_, servers())));
  }

 private:
  PageFacts facts_;
};

}  // namespace

std::unique_ptr<flow::Output> open_html(const Context& context) {
  return std::make_unique<HtmlOutput>(context);
}

}  // namespace rdbkit::format
