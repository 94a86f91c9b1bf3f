#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "rdbkit/io/partitioned_log.h"

namespace rdbkit::source {

/// Finds equal 128-bit hashes among any number, in bounded memory. They are dealt into parts on disk, each
/// of which then fits in a table.
class HashLog {
 public:
  struct Entry {
    std::uint64_t high;
    std::uint64_t low;
    std::uint64_t position;  ///< above 0, and rising from entry to entry
  };

  explicit HashLog(io::Spool& spool) : log_(spool) {}

  void add(std::span<const Entry> entries) { log_.add(entries); }
  /// For each entry whose hash came before, calls `handler` with the position of the one that held it last
  /// and that of the entry. Call it once.
  void for_each_repeat(const std::function<void(std::uint64_t earlier, std::uint64_t later)>& handler);

 private:
  io::PartitionedLog<Entry> log_;
};

}  // namespace rdbkit::source
