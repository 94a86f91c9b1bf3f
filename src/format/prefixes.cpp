#include "prefixes.h"

#include <utility>

#include "rdbkit/base/limits.h"
#include "rdbkit/io/cursor.h"

namespace rdbkit::format {
namespace {

using Entry = PrefixTable::Entry;

constexpr std::size_t kCounters = std::size_t{1} << 19;

std::array<std::uint32_t, 2> counters_of(std::uint64_t hash) {
  return {static_cast<std::uint32_t>(hash % kCounters),
          static_cast<std::uint32_t>(kCounters + (hash >> 32) % kCounters)};
}

// In the spool, a pattern is this and its name. Most stand for one small key, and the others add their
// totals.
struct Stored {
  static constexpr std::uint16_t kHasTotals = 0;

  std::uint16_t name_size;
  std::uint16_t bytes : 15;
  bool expires : 1;
};

}  // namespace

// Calls `handler(parent)` for a pattern up to each of its separators, for as long as that returns true.
template <typename Handler>
bool Prefixes::for_each_parent(PaddedView pattern, const Handler& handler) const {
  for (auto next = patterns_.find_separator(pattern, 0); next.begin != next.end;
       next = patterns_.find_separator(pattern, next.end)) {
    if (!handler(pattern.slice(0, next.end))) return false;
  }
  return true;
}

void Prefixes::Counter::prepare() {
  if (!all_.is_spilling_.load(std::memory_order_relaxed)) return;
  all_.pack(table_, packed_);
  table_.clear();
}

void Prefixes::Counter::gather() {
  prepare();
  for (const Entry& entry : table_.entries())
    all_.listed_.at(table_.name_of(entry), entry.hash).totals += entry.totals;
  table_.clear();
  if (all_.listed_.entries().size() > kMostListed) all_.start_spilling();
  if (!packed_.entries.empty()) all_.spill(packed_);
}

void Prefixes::pack(const PrefixTable& table, Packed& packed) const {
  // Where a parent was added last. Most are the same again and again.
  std::array<std::size_t, 64> recent{};
  for (const Entry& entry : table.entries()) {
    const PaddedView name = table.name_of(entry);
    const Totals& totals = entry.totals;
    const bool is_small = totals.keys == 1 && totals.bytes >> 15 == 0;
    char* to =
        store_le(packed.entries.reserve(sizeof(Stored) + sizeof totals + name.size()),
                 Stored{static_cast<std::uint16_t>(name.size()),
                        static_cast<std::uint16_t>((is_small ? totals.bytes : Stored::kHasTotals) & 0x7fff),
                        totals.bytes_without_ttl == 0});
    if (!is_small) to = store_le(to, totals);
    packed.entries.commit(put_padded(to, name));
    packed.totals += totals;
    packed.additions.push_back({counters_of(entry.hash), totals.bytes});
    for_each_parent(name, [&](PaddedView parent) {
      const auto counters = counters_of(PrefixTable::hash_of(parent));
      std::size_t& index = recent[counters[0] % recent.size()];
      if (packed.additions[index].counters != counters) {
        index = packed.additions.size();
        packed.additions.push_back({counters, 0});
      }
      packed.additions[index].bytes += totals.bytes;
      return true;
    });
  }
}

void Prefixes::start_spilling() {
  file_ = spool_.create(io::Spool::Use::lasting);
  counters_.resize(2 * kCounters);
  is_spilling_ = true;
  Packed packed;
  pack(std::exchange(listed_, {}), packed);
  spill(packed);
}

void Prefixes::spill(Packed& packed) {
  constexpr std::size_t kLookAhead = 16;
  file_->append(packed.entries.view());
  for (std::size_t index = 0; index < packed.additions.size(); ++index) {
    for (const std::uint32_t counter :
         packed.additions[std::min(index + kLookAhead, packed.additions.size() - 1)].counters)
      __builtin_prefetch(&counters_[counter]);
    for (const std::uint32_t counter : packed.additions[index].counters)
      counters_[counter] += packed.additions[index].bytes;
  }
  spilled_ += std::exchange(packed.totals, {});
  packed.entries.clear();
  packed.additions.clear();
}

void Prefixes::sum_candidates(std::uint64_t least_bytes, PrefixTable& parents) {
  std::vector<bool> is_high(counters_.size());
  for (std::size_t index = 0; index < counters_.size(); ++index)
    is_high[index] = counters_[index] >= least_bytes;
  Buffer window;
  for (io::RangeCursor in(io::ByteRange(*file_, 0, file_->end()), window); in.offset() < file_->end();) {
    const auto stored = in.fixed<Stored>();
    const Totals totals = stored.bytes == Stored::kHasTotals
                              ? in.fixed<Totals>()
                              : Totals{1, stored.bytes, stored.expires ? 0U : stored.bytes};
    const PaddedView name(in.take(stored.name_size), stored.name_size);
    const auto add = [&](PrefixTable& table, PaddedView prefix) {
      const std::uint64_t hash = PrefixTable::hash_of(prefix);
      const auto [first, second] = counters_of(hash);
      if (!is_high[first] || !is_high[second]) return false;
      table.at(prefix, hash).totals += totals;
      return true;
    };
    if (for_each_parent(name, [&](PaddedView parent) { return add(parents, parent); })) add(listed_, name);
  }
}

// What a large parent holds beside its large children becomes a row of its own.
void Prefixes::add_other_rows(std::uint64_t least_bytes, const PrefixTable& parents, std::vector<Row>& rows) {
  PrefixTable rests;
  const auto rest_of = [&](PaddedView parent) -> Totals& {
    return rests.at(parent, PrefixTable::hash_of(parent)).totals;
  };
  const auto take_from_parent = [&](PaddedView name, std::size_t longest, const Totals& totals) {
    PaddedView nearest;
    for_each_parent(name, [&](PaddedView parent) {
      if (parent.size() <= longest) nearest = parent;
      return true;
    });
    rest_of(nearest) -= totals;
  };
  rest_of({}) = spilled_;
  for (const Row& row : rows) take_from_parent(row.prefix, row.prefix.size(), row.totals);
  for (const Entry& entry : parents.entries()) {
    if (entry.totals.bytes < least_bytes) continue;
    rest_of(parents.name_of(entry)) += entry.totals;
    take_from_parent(parents.name_of(entry), entry.name_size - 1, entry.totals);
  }
  for (const Entry& entry : rests.entries()) {
    if (entry.totals.keys > 0)
      rows.push_back({other_names_.store(rests.name_of(entry), kOthers), entry.totals});
  }
}

std::vector<Prefixes::Row> Prefixes::finish() {
  const std::uint64_t least_bytes = file_ ? spilled_.bytes / kLeastShare + 1 : 0;
  PrefixTable parents;
  if (file_) sum_candidates(least_bytes, parents);
  std::vector<Row> rows;
  for (const Entry& entry : listed_.entries()) {
    if (entry.totals.bytes >= least_bytes) rows.push_back({listed_.name_of(entry), entry.totals});
  }
  if (file_) add_other_rows(least_bytes, parents, rows);
  std::ranges::sort(
      rows, {}, [](const Row& row) { return std::pair(~row.totals.bytes, std::string_view(row.prefix)); });
  return rows;
}

}  // namespace rdbkit::format
