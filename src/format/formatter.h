#pragma once

#include <memory>

#include "rdbkit/convert/target.h"
#include "rdbkit/format/format.h"
#include "rdbkit/rdb/string_reader.h"

namespace rdbkit::format {

/// The worker of a format that turns each record into bytes. A format overrides `write_key`, and writes
/// to `out()`; the bytes reach the sink in the source's order, through bounded memory.
class Formatter : public flow::Output::Worker {
 public:
  Formatter(const Context& context, const flow::Output::WaitForTurn& wait_for_turn);

  void convert(const flow::Batch& batch, flow::Tally& tally) final;
  void join(const flow::Batch& batch, flow::Tally& tally) override;

 protected:
  /// Called before and after the records of a batch.
  virtual void begin(const flow::Batch& /*batch*/) {}
  virtual void end() {}
  /// Called for each piece of a key. The fate that counts is the last piece's.
  virtual flow::Fate write_key(const rdb::Record& key, const rdb::Piece& piece) = 0;
  /// Called for each record that is not a key.
  virtual void write_other(const rdb::Record& /*record*/) {}
  /// Passes bytes to the sink. Always runs in turn, so it may use what the workers share.
  virtual void deliver(std::string_view bytes) { sink_.write(bytes); }

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] Outlet& out() { return out_; }
  [[nodiscard]] rdb::Scratch& scratch() { return scratch_; }
  /// These hold for the current batch.
  [[nodiscard]] const rdb::DumpInfo& source() const { return *source_; }
  [[nodiscard]] convert::Target& target() { return target_; }
  [[nodiscard]] flow::Tally& tally() { return *tally_; }
  [[nodiscard]] rdb::LossCounts& losses() { return tally_->losses; }

 private:
  const Settings& settings_;
  io::ByteSink& sink_;
  Outlet out_;
  rdb::Scratch scratch_;
  std::shared_ptr<const rdb::DumpInfo> source_;
  convert::Target target_;
  flow::Tally* tally_ = nullptr;
};

/// The output of a format whose workers share nothing.
template <typename FormatWorker>
class SimpleOutput : public flow::Output {
 public:
  explicit SimpleOutput(Context context) : context_(std::move(context)) {}

  [[nodiscard]] std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) override {
    return std::make_unique<FormatWorker>(context_, wait_for_turn);
  }

 private:
  Context context_;
};

}  // namespace rdbkit::format
