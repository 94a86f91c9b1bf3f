#include "census.h"

#include <utility>

#include "rdbkit/base/slot.h"

namespace rdbkit::format {
namespace {

// Counting has no branch to mispredict.
template <std::size_t kCount>
std::size_t band_of(const std::array<Census::Band, kCount>& bands, std::int64_t value) {
  std::size_t index = 0;
  for (const Census::Band& band : std::span(bands).first(kCount - 1)) index += value >= band.end ? 1 : 0;
  return index;
}

void take_all(std::span<Totals> into, std::span<Totals> from) {
  for (std::size_t index = 0; index < into.size(); ++index) into[index] += std::exchange(from[index], {});
}

}  // namespace

void Census::add(const SizedKey& key, std::int64_t now_ms) {
  using Usage = rdb::Record::Usage;
  const rdb::Record& record = key.record;
  const Totals totals = Totals::of(key);
  dbs[record.db] += totals;
  encodings[static_cast<std::size_t>(record.type)][static_cast<std::size_t>(record.encoding)] += totals;
  slots[slot_of(record.key) / (kSlotCount / kSlotRanges)] += totals;
  if (record.expires())
    expiry[band_of(kExpiryBands, record.is_due(now_ms) ? -1 : (record.expire_at_ms - now_ms) / 1000)] +=
        totals;
  if (record.usage == Usage::idle_seconds) idle[band_of(kIdleBands, record.usage_value)] += totals;
  if (record.usage == Usage::frequency) frequency[band_of(kFrequencyBands, record.usage_value)] += totals;
}

void Census::take(Census& other) {
  for (const auto& [db, totals] : std::exchange(other.dbs, {})) dbs[db] += totals;
  for (std::size_t type = 0; type < encodings.size(); ++type)
    take_all(encodings[type], other.encodings[type]);
  take_all(expiry, other.expiry);
  take_all(idle, other.idle);
  take_all(frequency, other.frequency);
  take_all(slots, other.slots);
}

}  // namespace rdbkit::format
