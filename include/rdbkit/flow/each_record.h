#pragma once

#include <functional>

#include "rdbkit/flow/output.h"

namespace rdbkit::flow {

/// The simplest output: it calls a function for each record, in the source's order. Keys count as written.
class EachRecord final : public Output {
 public:
  using Handler = std::function<void(const Batch&, const rdb::Record&, Tally&)>;

  explicit EachRecord(Handler handler) : handler_(std::move(handler)) {}

  [[nodiscard]] std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) override;
  [[nodiscard]] bool takes_commands() const override { return true; }

 private:
  Handler handler_;
};

}  // namespace rdbkit::flow
