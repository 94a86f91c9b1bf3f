// A row for each key with the memory that it takes; with `largest`, only for those, in descending order.

#include <utility>

#include "formats.h"
#include "largest_rows.h"
#include "mem_metrics.h"
#include "mem_row.h"

namespace rdbkit::format {
namespace {

using flow::Fate;

// What only the ordered step may change.
struct Report {
  std::string unwritten_header;
  std::optional<LargestRows> largest;
  LargestKeys largest_for_metrics;
};

class MemFormatter final : public SizingFormatter {
 public:
  MemFormatter(SizingOutput& output, const flow::Output::WaitForTurn& wait_for_turn, Report& report)
      : SizingFormatter(output, wait_for_turn), report_(report), rows_(settings()) {
    if (metrics::Board* board = output.context().board) metrics_.emplace(*board, report.largest_for_metrics);
  }

 private:
  Fate take(const SizedKey& key) override {
    const std::uint64_t size = key.size.total_bytes;
    if (metrics_) metrics_->note(key, size >= settings().min_bytes);
    if (size < settings().min_bytes) return Fate::filtered;
    if (!report_.largest) {
      rows_.write(out(), key.record, key.shape, size);
      return Fate::written;
    }
    if (report_.largest->may_take(size)) {
      const std::size_t before = candidates_.size();
      rows_.write(candidates_, key.record, key.shape, size);
      candidate_sizes_.emplace_back(size, candidates_.size() - before);
    }
    return Fate::filtered;
  }

  void write_other(const rdb::Record& record) override {
    SizingFormatter::write_other(record);
    if (metrics_) metrics_->note_other(record);
  }

  void gather() override {
    if (metrics_) metrics_->gather();
    std::string_view rest = candidates_.view();
    for (const auto& [size_in_bytes, row_size] : candidate_sizes_) {
      if (report_.largest) report_.largest->add(size_in_bytes, rest.substr(0, row_size));
      rest.remove_prefix(row_size);
    }
    candidates_.clear();
    candidate_sizes_.clear();
  }

  void deliver(std::string_view bytes) override {
    Formatter::deliver(std::exchange(report_.unwritten_header, ""));
    Formatter::deliver(bytes);
  }

  Report& report_;
  MemRowWriter rows_;
  std::optional<MemMetrics> metrics_;
  Buffer candidates_;
  std::vector<std::pair<std::uint64_t, std::size_t>> candidate_sizes_;
};

class MemOutput final : public SizingOutput {
 public:
  explicit MemOutput(const Context& context)
      : SizingOutput(context),
        report_{MemRowWriter::header(context.settings), std::nullopt,
                LargestKeys(context.settings.largest.value_or(0))} {
    if (context.settings.largest) report_.largest.emplace(*context.settings.largest, context.spool);
  }

  std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) override {
    return std::make_unique<MemFormatter>(*this, wait_for_turn, report_);
  }
  void finish(flow::Tally& total) override {
    context().sink.write(report_.unwritten_header);
    if (!report_.largest) return;
    const std::uint64_t shown = report_.largest->write_to(context().sink);
    total.keys[Fate::filtered] -= shown;
    total.keys[Fate::written] += shown;
    if (context().board != nullptr) MemMetrics::post(report_.largest_for_metrics, *context().board);
  }

 private:
  Report report_;
};

}  // namespace

std::unique_ptr<flow::Output> open_mem(const Context& context) {
  return std::make_unique<MemOutput>(context);
}

}  // namespace rdbkit::format
