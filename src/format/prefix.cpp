// A row for each prefix of the keys' names, with its keys and their memory, the largest first.

#include <fmt/core.h>

#include "formats.h"
#include "prefixes.h"
#include "rdbkit/format/spreadsheet.h"

namespace rdbkit::format {
namespace {

class PrefixFormatter final : public SizingFormatter {
 public:
  PrefixFormatter(SizingOutput& output, const flow::Output::WaitForTurn& wait_for_turn, Prefixes& prefixes)
      : SizingFormatter(output, wait_for_turn), counter_(prefixes) {}

 private:
  flow::Fate take(const SizedKey& key) override {
    counter_.add(key);
    return flow::Fate::written;
  }
  void end() override { counter_.prepare(); }
  void gather() override { counter_.gather(); }

  Prefixes::Counter counter_;
};

class PrefixOutput final : public SizingOutput {
 public:
  explicit PrefixOutput(const Context& context) : SizingOutput(context), prefixes_(context) {}

  std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) override {
    return std::make_unique<PrefixFormatter>(*this, wait_for_turn, prefixes_);
  }

  void finish(flow::Tally& /*total*/) override {
    const Settings& settings = context().settings;
    const auto size = [&](std::uint64_t bytes) {
      return settings.with_units ? byte_size(bytes) : std::to_string(bytes);
    };
    const Quoter json = Quoter::for_json(Escape::json);
    SpreadsheetCells cells(settings);
    Outlet out(limits::kBatchBytes, [&](PaddedView bytes) { context().sink.write(bytes); });
    if (!settings.tables_as_jsonl)
      out.append(fmt::format("prefix{0}keys{0}size_in_bytes{0}size_without_ttl\n", settings.delimiter));
    for (std::uint64_t written = 0; const auto& [prefix, totals] : prefixes_.finish()) {
      if (totals.bytes < settings.min_bytes || written++ == settings.largest) break;
      if (settings.tables_as_jsonl) {
        out.append("{\"prefix\":");
        json.write(out, prefix);
        out.append(fmt::format(R"(,"keys":{},"used_memory":"{}","without_ttl":"{}"}})", totals.keys,
                               size(totals.bytes), size(totals.bytes_without_ttl)));
      } else {
        cells.write(out, prefix);
        out.append(fmt::format("{0}{2}{0}{1}{3}{1}{0}{1}{4}{1}", settings.delimiter, settings.quote,
                               totals.keys, size(totals.bytes), size(totals.bytes_without_ttl)));
      }
      out.push('\n');
    }
    out.flush();
  }

 private:
  Prefixes prefixes_;
};

}  // namespace

std::unique_ptr<flow::Output> open_prefix(const Context& context) {
  return std::make_unique<PrefixOutput>(context);
}

}  // namespace rdbkit::format
