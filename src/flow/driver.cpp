#include "rdbkit/flow/driver.h"

#include <algorithm>
#include <stdexcept>

#include "rdbkit/base/ordered_pool.h"
#include "rdbkit/rdb/check.h"
#include "rdbkit/rdb/walker.h"

namespace rdbkit::flow {
namespace {

using rdb::Record;

// All that one batch in flight needs.
struct Slot {
  Batch batch;
  Tally tally;
  bool selected = false;
  std::vector<Record> dropped;  // kept only while they await their check
  std::unique_ptr<Selector> selector;
  std::unique_ptr<Output::Worker> worker;
  rdb::Scratch scratch;
};

// Hands out the pieces of one big value, each as a batch.
class PieceFeed {
 public:
  void start(const Batch& whole) {
    source_ = whole.source;
    big_ = whole.big;
    record_ = whole.list.front();
    tables_ = whole.tables;
    end_ = whole.end;
    input_bytes_ = whole.input_bytes;
    next_ = 0;
  }

  bool next(Batch& batch) {
    if (!big_) return false;
    batch.source = source_;
    batch.big = big_;
    batch.tables = tables_;
    batch.list.assign(1, record_);
    batch.piece = big_->piece(record_, next_++);
    batch.end = {batch.piece.closes() ? end_.offset : record_.stored.offset(), end_.db};
    const std::uint64_t ahead =
        batch.piece.closes() ? 0 : record_.stored.end() - big_->cuts[next_ - 1].offset;
    batch.input_bytes = input_bytes_ - std::min(input_bytes_, ahead);
    if (batch.piece.closes()) big_.reset();
    return true;
  }

 private:
  std::shared_ptr<const rdb::DumpInfo> source_;
  std::shared_ptr<rdb::BigRecord> big_;
  Record record_;
  rdb::TableSizes tables_;
  Position end_;
  std::uint64_t input_bytes_ = 0;
  std::size_t next_ = 0;
};

class Driver final : public OrderedPool::Steps {
 public:
  Driver(const Job& job, Output& output, Tally& total)
      : job_(job), output_(output), total_(total), pool_(job.threads), slots_(pool_.slot_count()) {
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      const auto wait_for_turn = [this, index] { pool_.wait_for_turn(index); };
      slots_[index].worker = output.make_worker(wait_for_turn);
      slots_[index].scratch.before_large_node = wait_for_turn;
      if (job.selector != nullptr) slots_[index].selector = job.selector->clone();
    }
  }

  void run() { pool_.run(*this); }

 private:
  bool produce(std::size_t index) override {
    job_.stop.check();
    Slot& slot = slots_[index];
    Batch& batch = slot.batch;
    slot.tally = {};
    slot.dropped.clear();
    slot.selected = true;
    if (pieces_.next(batch)) return true;

    batch.piece = {};
    batch.duplicates = 0;
    if (!job_.source.next(batch)) return false;
    slot.tally.keys_read = slot.tally.keys[Fate::skipped] = slot.tally.duplicate_keys = batch.duplicates;
    slot.selected = batch.big && batch.big->is_divisible();
    if (!slot.selected) return true;
    // All pieces must share one verdict and one name.
    select(slot);
    if (!batch.list.empty() && output_.wants_pieces(batch.list.front(), *batch.source)) {
      pieces_.start(batch);
      pieces_.next(batch);
    }
    return true;
  }

  void work(std::size_t index) override {
    Slot& slot = slots_[index];
    if (!output_.takes_commands()) refuse_commands(slot.batch);
    if (!slot.selected) select(slot);
    if (!slot.batch.source->known_to_have_checksum) check(slot);
    if (slot.batch.piece.closes()) count(slot.batch, slot.tally);
    slot.worker->convert(slot.batch, slot.tally);
  }

  void join(std::size_t index) override {
    Slot& slot = slots_[index];
    slot.worker->join(slot.batch, slot.tally);
    slot.batch.big.reset();
    slot.tally.input_bytes = slot.batch.input_bytes;
    total_.add(slot.tally);
    if (job_.on_progress) job_.on_progress(total_);
  }

  void abort() noexcept override { job_.stop.request(); }

  static void refuse_commands(const Batch& batch) {
    const auto command = std::ranges::find(batch.list, Record::Kind::command, &Record::kind);
    if (command == batch.list.end()) return;
    throw Error(
        ErrorKind::unsupported,
        "the AOF has commands, but this output holds only keys; --base-only reads its base without the later "
        "writes, and rmt and rct -f resp pass them on",
        {.source = batch.source->name, .offset = command->stored.offset()});
  }

  static void select(Slot& slot) {
    if (!slot.selector) return;
    Batch& batch = slot.batch;
    Arena& arena = batch.big ? batch.big->arena : batch.arena;
    std::size_t kept = 0;
    batch.for_each([&](const Record& record) {
      const bool is_key = record.kind == Record::Kind::key;
      if (const auto fate = is_key ? slot.selector->judge(record, *batch.source) : std::nullopt) {
        ++slot.tally.keys_read;
        ++slot.tally.keys[*fate];
        if (!batch.source->known_to_have_checksum) slot.dropped.push_back(record);
      } else {
        Record& passing = batch.list[kept] = record;
        if (passing.kind != Record::Kind::command) slot.selector->rename(passing, arena);
        ++kept;
      }
    });
    batch.list.resize(kept);
  }

  void check(Slot& slot) const {
    Batch& batch = slot.batch;
    batch.for_each([&](const Record& record) {
      if (record.kind != Record::Kind::key || !output_.decodes(record))
        rdb::check(record, slot.scratch, batch.piece);
    });
    batch.list.swap(slot.dropped);
    batch.for_each([&](const Record& record) { rdb::check(record, slot.scratch); });
    batch.list.swap(slot.dropped);
  }

  static void count(const Batch& batch, Tally& tally) {
    for (const Record& record : batch.list) {
      if (record.kind != Record::Kind::key) continue;
      ++tally.keys_read;
      if (record.encoding != rdb::Encoding::module) [[likely]]
        continue;
      Tally::ModuleUse& use = tally.modules[rdb::module_of(record).name()];
      ++use.keys;
      use.bytes += record.value().size();
    }
  }

  const Job& job_;
  Output& output_;
  Tally& total_;
  OrderedPool pool_;
  std::vector<Slot> slots_;
  PieceFeed pieces_;
};

class NoOutput final : public Output {
  class Idle final : public Worker {
    void convert(const Batch& /*batch*/, Tally& /*tally*/) override {}
    void join(const Batch& /*batch*/, Tally& /*tally*/) override {}
  };

  std::unique_ptr<Worker> make_worker(WaitForTurn /*wait_for_turn*/) override {
    return std::make_unique<Idle>();
  }
  [[nodiscard]] bool wants_pieces(const Record& /*key*/, const rdb::DumpInfo& source) const override {
    return !source.known_to_have_checksum;
  }
  [[nodiscard]] bool takes_commands() const override { return true; }
};

}  // namespace

void run(const Job& job, Output& output, Tally& total) {
  try {
    Driver(job, output, total).run();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::io && error.kind() != ErrorKind::closed_pipe) output.abandon();
    throw;
  }
  output.finish(total);
  if (total.keys.total() != total.keys_read) {
    throw std::logic_error(
        fmt::format("{} keys were read, but {} accounted for", total.keys_read, total.keys.total()));
  }
}

void verify(const Job& job) {
  NoOutput nowhere;
  Tally unused;
  Driver(job, nowhere, unused).run();
}

}  // namespace rdbkit::flow
