#pragma once

#include <atomic>
#include <cstdint>
#include <queue>
#include <vector>

#include "rdbkit/io/byte_sink.h"
#include "rdbkit/io/sorter.h"

namespace rdbkit::format {

/// Keeps the rows of the largest keys, in bounded memory however many are asked for.
/// Among equal sizes, the earlier row wins.
class LargestRows {
 public:
  LargestRows(std::uint64_t count, io::Spool& spool);

  /// False once a row of this size is sure to lose, so that it need not be made. Thread-safe.
  [[nodiscard]] bool may_take(std::uint64_t size) const {
    return size >= least_size_.load(std::memory_order_relaxed);
  }
  void add(std::uint64_t size, std::string_view row);
  /// Writes the rows, the largest first, and returns their number.
  std::uint64_t write_to(io::ByteSink& sink);

 private:
  std::uint64_t count_;
  std::priority_queue<std::uint64_t, std::vector<std::uint64_t>, std::greater<>> sizes_;
  std::atomic<std::uint64_t> least_size_ = 0;
  io::Sorter sorter_;
};

}  // namespace rdbkit::format
