#pragma once

#include <optional>

#include "formatter.h"
#include "rdbkit/memory/estimate.h"

namespace rdbkit::format {

/// A key, with the memory that it takes.
struct SizedKey {
  const rdb::Record& record;
  const memory::Shape& shape;
  memory::Size size;
};

/// The output of a format that reports on memory.
class SizingOutput : public flow::Output {
 public:
  explicit SizingOutput(Context context) : context_(std::move(context)) {}

  [[nodiscard]] bool wants_pieces(const rdb::Record& /*key*/, const rdb::DumpInfo& /*source*/) const final {
    return true;
  }
  [[nodiscard]] const Context& context() const { return context_; }
  /// The servers whose models were used so far.
  [[nodiscard]] const std::vector<std::string_view>& servers() const { return servers_; }

 private:
  friend class SizingFormatter;

  Context context_;
  memory::Shape pieces_so_far_;
  std::vector<std::string_view> servers_;
};

/// Its worker, which is handed each key once, whole and with its size.
class SizingFormatter : public Formatter {
 public:
  SizingFormatter(SizingOutput& output, const flow::Output::WaitForTurn& wait_for_turn)
      : Formatter(output.context(), wait_for_turn), output_(output) {}

  void join(const flow::Batch& batch, flow::Tally& tally) final;

 protected:
  virtual flow::Fate take(const SizedKey& key) = 0;
  /// The ordered step, after all keys of the batch.
  virtual void gather() = 0;

  void write_other(const rdb::Record& record) override;

 private:
  void begin(const flow::Batch& batch) final;
  flow::Fate write_key(const rdb::Record& key, const rdb::Piece& piece) final;

  SizingOutput& output_;
  std::shared_ptr<const rdb::DumpInfo> modelled_;
  memory::ModelChoice choice_;
  memory::TableShares shares_{choice_.model, {}};
  memory::Shape piece_;
  bool has_keys_ = false;
};

}  // namespace rdbkit::format
