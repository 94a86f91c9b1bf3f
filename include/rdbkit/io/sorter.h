#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "rdbkit/io/spool.h"

namespace rdbkit::io {

/// Sorts any number of entries by a number, in bounded memory. Equal ranks keep their order.
class Sorter {
 public:
  /// Returns whether to go on. The bytes live until it returns.
  using Handler = std::function<bool(std::uint64_t rank, std::string_view bytes)>;

  /// What exceeds `memory_bytes` goes to `spool`, which must outlive the sorter.
  Sorter(Spool& spool, std::size_t memory_bytes) : spool_(spool), memory_bytes_(memory_bytes) {}

  void add(std::uint64_t rank, std::string_view bytes);
  /// Hands on the entries, the lowest rank first. Call it once.
  void drain(const Handler& handler);

 private:
  struct Entry {
    std::uint64_t rank;
    std::uint64_t offset;
  };
  using Runs = std::vector<ByteRange>;

  void drain_memory(const Handler& handler);
  [[nodiscard]] ByteRange write_run(const std::function<void(const Handler&)>& produce);

  Spool& spool_;
  std::size_t memory_bytes_;
  std::vector<Entry> entries_;
  Buffer bytes_;
  std::unique_ptr<SpillFile> file_;
  Runs runs_;
};

}  // namespace rdbkit::io
