#pragma once

#include "largest_keys.h"
#include "rdbkit/metrics/board.h"

namespace rdbkit::format {

/// What one worker of `mem` tells the board.
class MemMetrics {
 public:
  /// Both must outlive it.
  MemMetrics(metrics::Board& board, LargestKeys& largest) : board_(board), largest_(largest) {}

  void note(const SizedKey& key, bool may_be_listed) {
    ++keys_[key.record.type];
    bytes_[key.record.type] += key.size.value_bytes;
    if (may_be_listed) largest_.consider(key, key.size.total_bytes, candidates_);
  }
  void note_other(const rdb::Record& record);
  /// In the ordered step.
  void gather();

  static void post(const LargestKeys& largest, metrics::Board& board);

 private:
  metrics::Board& board_;
  LargestKeys& largest_;
  EnumCounts<rdb::Type, rdb::kTypeCount> keys_;
  EnumCounts<rdb::Type, rdb::kTypeCount> bytes_;
  std::vector<LargestKeys::Key> candidates_;
};

}  // namespace rdbkit::format
