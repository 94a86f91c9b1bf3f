#include "hash_log.h"

#include <bit>

namespace rdbkit::source {

void HashLog::for_each_repeat(const std::function<void(std::uint64_t, std::uint64_t)>& handler) {
  // A table of 24 MiB, three quarters full. A larger part, from 200 million keys on, is read several times.
  constexpr std::size_t kMaxTableEntries = 768 * std::size_t{1024};
  constexpr std::size_t kParts = decltype(log_)::kParts;
  std::vector<Entry> table;
  for (std::size_t part = 0; part < kParts; ++part) {
    const std::size_t sweeps = log_.size(part) / kMaxTableEntries + 1;
    // A sweep's share varies by chance, but by far less than the room that this leaves.
    const std::size_t mask = std::bit_ceil(log_.size(part) / sweeps * 5 / 4 + 16) - 1;
    for (std::size_t sweep = 0; sweep < sweeps; ++sweep) {
      table.assign(mask + 1, {});
      log_.for_each(part, [&](const Entry& entry) {
        if (sweeps > 1 && entry.high / kParts % sweeps != sweep) return;
        std::size_t slot = entry.low & mask;
        while (table[slot].position != 0 &&
               (table[slot].low != entry.low || table[slot].high != entry.high)) {
          slot = (slot + 1) & mask;
        }
        if (table[slot].position != 0) handler(table[slot].position, entry.position);
        table[slot] = entry;
      });
    }
  }
}

}  // namespace rdbkit::source
