#include "suspects.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>
#include <random>
#include <unordered_set>
#include <utility>

#include "rdbkit/io/partitioned_log.h"

namespace rdbkit::verify {
namespace {

// A key, or a field of it that expires. Those are entries of their own, since each has its own tolerance and
// may be missing because it is due. They share `high` with their key.
struct Entry {
  // A hash of nothing but such fields is gone when they are.
  static constexpr std::uint64_t kMayVanish = std::uint64_t{1} << 63;
  static constexpr std::uint64_t kField = 1;

  std::uint64_t high;
  std::uint64_t low;
  std::uint64_t content;
  std::int64_t deadline_ms;
  // The key's rank, perhaps with kMayVanish; or kField.
  std::uint64_t origin;
};

using Log = io::PartitionedLog<Entry>;

class Logger final : public SummaryHandler {
 public:
  explicit Logger(Log& log) : log_(log) {}

  void key(const rdb::Record& key, const Summary& summary) override {
    const NameHash name(key.db, key.key);
    const bool may_vanish = summary.has_expiring_fields && summary.digest.length == 0;
    entries_.push_back({name.high, name.low, summary.digest.whole(summary.type), summary.deadline_ms,
                        summary.rank | (may_vanish ? Entry::kMayVanish : 0)});
  }
  void expiring_field(const rdb::Record& key, const convert::ExpiringField& field) override {
    const NameHash name(key.db, key.key);
    entries_.push_back(
        {name.high, name.low + (field.name | 1), field.content, field.expire_at_ms, Entry::kField});
  }
  void join() override {
    log_.add(entries_);
    entries_.clear();
  }

 private:
  Log& log_;
  std::vector<Entry> entries_;
};

// Joins the two logs, a part at a time.
class Matcher {
 public:
  Matcher(const Log& a, const Log& b, const Settings& settings) : a_(a), b_(b), settings_(settings) {}

  void match(std::size_t part, Suspects& in_a, Suspects& in_b) {
    // A table of 24 MiB. A larger part is read several times.
    constexpr std::size_t kMaxTableEntries = 384 * std::size_t{1024};
    const std::size_t sweeps = a_.size(part) / kMaxTableEntries + 1;
    suspects_.clear();
    for (std::size_t sweep = 0; sweep < sweeps; ++sweep) {
      table_.assign(std::bit_ceil(a_.size(part) / sweeps * 5 / 4 + 16), {});
      const auto is_swept = [&](const Entry& entry) {
        return sweeps == 1 || (entry.low >> 32) % sweeps == sweep;
      };
      a_.for_each(part, [&](const Entry& entry) {
        if (is_swept(entry)) enter(entry);
      });
      b_.for_each(part, [&](const Entry& entry) {
        if (is_swept(entry)) look_up(entry);
      });
      for (const Slot& slot : table_) {
        if (slot.entry.origin != 0 && !slot.is_matched && !may_be_absent(slot.entry))
          suspects_.insert(slot.entry.high);
      }
    }
    if (suspects_.empty()) return;
    collect(a_, part, in_a);
    collect(b_, part, in_b);
  }

 private:
  struct Slot {
    Entry entry{};
    bool is_matched = false;
  };

  Slot& slot_for(const Entry& entry) {
    for (std::size_t index = entry.low;; ++index) {
      Slot& slot = table_[index & (table_.size() - 1)];
      if (slot.entry.origin == 0 || (slot.entry.low == entry.low && slot.entry.high == entry.high))
        return slot;
    }
  }

  [[nodiscard]] bool is_due(const Entry& entry) const {
    return entry.deadline_ms != 0 && entry.deadline_ms <= now_ms_;
  }
  [[nodiscard]] bool may_be_absent(const Entry& entry) const {
    return is_due(entry) || (entry.origin & Entry::kMayVanish) != 0;
  }

  void enter(const Entry& entry) {
    Slot& slot = slot_for(entry);
    if (slot.entry.origin != 0) suspects_.insert(entry.high);
    slot.entry = entry;
  }

  void look_up(const Entry& entry) {
    Slot& slot = slot_for(entry);
    const Entry& other = slot.entry;
    bool is_same = may_be_absent(entry) || (settings_.is_subset && entry.origin != Entry::kField);
    if (other.origin != 0) {
      const bool is_in_time = are_close(other.deadline_ms, entry.deadline_ms, settings_);
      is_same = !std::exchange(slot.is_matched, true) &&
                ((is_due(entry) && is_due(other)) || (is_in_time && other.content == entry.content));
    }
    if (!is_same) suspects_.insert(entry.high);
  }

  void collect(const Log& log, std::size_t part, Suspects& found) const {
    log.for_each(part, [&](const Entry& entry) {
      if (entry.origin != Entry::kField && suspects_.contains(entry.high))
        found.ranks.add(entry.origin & ~Entry::kMayVanish);
    });
  }

  const Log& a_;
  const Log& b_;
  const Settings& settings_;
  std::int64_t now_ms_ = settings_.get_time_ms();
  std::vector<Slot> table_;
  std::unordered_set<std::uint64_t> suspects_;
};

}  // namespace

NameHash::NameHash(std::uint64_t db, std::string_view key) {
  static const std::uint64_t kSeed = std::uint64_t{std::random_device()()} << 32;
  const XXH128_hash_t hash = XXH3_128bits_withSeed(key.data(), key.size(), kSeed);
  high = hash.high64 + db;
  low = hash.low64 + db * 0x9e3779b97f4a7c15;
}

void find_suspects(const flow::Passes& a, const flow::Passes& b, Settings& settings, io::Spool& spool,
                   Suspects& in_a, Suspects& in_b) {
  Log log_a(spool);
  Log log_b(spool);
  in_a.libraries =
      summarise(a, "reading A", settings, in_a.tally, [&] { return std::make_unique<Logger>(log_a); });
  in_b.libraries =
      summarise(b, "reading B", settings, in_b.tally, [&] { return std::make_unique<Logger>(log_b); });
  Matcher matcher(log_a, log_b, settings);
  for (std::size_t part = 0; part < Log::kParts; ++part) matcher.match(part, in_a, in_b);
}

}  // namespace rdbkit::verify
