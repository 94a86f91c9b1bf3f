#include "rdbkit/format/rdb_output.h"

#include "rdb_files.h"
#include "rdbkit/convert/value.h"
#include "rdbkit/flow/min_keys.h"

namespace rdbkit::format {
namespace {

using flow::Fate;
using rdb::Record;
using Mode = RdbSettings::Mode;

struct Shared {
  RdbSettings settings;
  std::vector<std::uint16_t> file_of_slot;
  RdbFiles files{settings};
};

// The parallel step only notes what goes where; bytes that stay as they are get copied once, in turn.
class RdbWorker final : public flow::Output::Worker {
 public:
  RdbWorker(Shared& shared, flow::Output::WaitForTurn wait_for_turn)
      : shared_(shared), settings_(shared.settings), wait_for_turn_(std::move(wait_for_turn)) {
    target_.allow_loss = settings_.allow_loss;
    scratch_.before_large_node = wait_for_turn_;
  }

  void convert(const flow::Batch& batch, flow::Tally& tally) override {
    target_.dialect = settings_.target.for_dump(*batch.source);
    target_.now_ms = batch.source->get_reference_time_ms(settings_.now_ms);
    batch.for_each([&](const Record& record) {
      if (record.kind == Record::Kind::key) [[likely]] {
        ++tally.keys[convert_key(record, batch, tally)];
      } else {
        steps_.push_back({.bytes = {}, .other = &record});
      }
    });
  }

  void join(const flow::Batch& batch, flow::Tally& tally) override {
    shared_.files.begin(target_.dialect);
    for (const Step& step : steps_) {
      if (step.other != nullptr) {
        batch.at(*step.other, [&] { shared_.files.write_other(*step.other, *batch.source, target_, tally); });
      } else {
        const io::ByteRange bytes =
            step.is_rewritten
                ? io::ByteRange(rewritten_.view()).between(step.bytes.offset(), step.bytes.end())
                : step.bytes;
        shared_.files.file(step.file).append(bytes);
      }
    }
    steps_.clear();
    rewritten_.clear();
  }

 private:
  struct Step {
    /// If rewritten, only the offsets count: they are those in `rewritten_`, which may still move.
    io::ByteRange bytes;
    const Record* other = nullptr;
    std::uint16_t file = 0;
    bool is_rewritten = false;
  };

  Fate convert_key(const Record& key, const flow::Batch& batch, flow::Tally& tally) {
    const std::uint16_t file = file_for(key);
    if (target_.dialect.is_native() && !key.is_renamed) [[likely]] {
      add(key.stored, file, false);
      return Fate::written;
    }
    const std::optional<convert::Plan> plan = convert::plan_key(key, target_, scratch_, tally.losses);
    if (!plan || plan->is_empty) return Fate::skipped;

    // What could grow too large to hold is written in turn.
    const bool writes_in_turn = batch.big || rewritten_.size() > limits::kOutletBytes;
    if (writes_in_turn) {
      wait_for_turn_();
      join(batch, tally);
    }
    Buffer& out = writes_in_turn ? shared_.files.file(file).out() : rewritten_;
    const std::size_t begin = rewritten_.size();
    rdb::write_key_header(out, key, plan->encoding, target_.dialect);
    convert::write_value(key, *plan, target_, scratch_, out);
    if (!writes_in_turn) add(io::ByteRange(rewritten_.view()).between(begin, rewritten_.size()), file, true);
    return Fate::written;
  }

  [[nodiscard]] std::uint16_t file_for(const Record& key) const {
    if (settings_.mode != Mode::split) return 0;
    const std::uint64_t db_count =
        settings_.cluster_db_count.value_or(target_.dialect.family == rdb::Family::valkey ? UINT64_MAX : 1);
    if (key.db >= db_count) {
      fail(ErrorKind::unsupported,
           "the cluster has only {}, but this key is bound for {}: leave the others out with -d 0, or move "
           "them "
           "with --map-db '*=0'",
           db_count == 1 ? std::string("database 0") : fmt::format("{} databases", db_count), key.db);
    }
    return shared_.file_of_slot[slot_of(key.key)];
  }

  void add(const io::ByteRange& bytes, std::uint16_t file, bool is_rewritten) {
    if (!steps_.empty()) {
      Step& last = steps_.back();
      if (last.other == nullptr && last.file == file && last.is_rewritten == is_rewritten &&
          last.bytes.end() == bytes.offset()) {
        last.bytes = last.bytes.between(last.bytes.offset(), bytes.end());
        return;
      }
    }
    steps_.push_back({bytes, nullptr, file, is_rewritten});
  }

  Shared& shared_;
  const RdbSettings& settings_;
  flow::Output::WaitForTurn wait_for_turn_;
  convert::Target target_;
  rdb::Scratch scratch_;
  std::vector<Step> steps_;
  Buffer rewritten_;
};

class RdbOutput final : public flow::Output {
 public:
  explicit RdbOutput(RdbSettings settings)
      : shared_{std::move(settings), std::vector<std::uint16_t>(kSlotCount)} {
    for (std::size_t file = 0; file < shared_.settings.files.size(); ++file) {
      for (unsigned slot = 0; slot < kSlotCount; ++slot) {
        if (shared_.settings.files[file].slots[slot])
          shared_.file_of_slot[slot] = static_cast<std::uint16_t>(file);
      }
    }
  }

  std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) override {
    return std::make_unique<RdbWorker>(shared_, std::move(wait_for_turn));
  }
  void finish(flow::Tally& total) override {
    flow::check_min_keys(total.keys[Fate::written], shared_.settings.min_keys, total);
    shared_.files.end();
  }

 private:
  Shared shared_;
};

}  // namespace

std::unique_ptr<flow::Output> open_rdb(RdbSettings settings) {
  return std::make_unique<RdbOutput>(std::move(settings));
}

}  // namespace rdbkit::format
