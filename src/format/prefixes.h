#pragma once

#include <atomic>

#include "prefix_patterns.h"
#include "prefix_table.h"
#include "sizing.h"

namespace rdbkit::format {

/// Adds up memory by prefix, exactly and in bounded memory.
///
/// Up to kMostListed patterns are all listed. With more, they go to the spool, and a prefix is listed if it
/// holds a kLeastShare-th of all memory. To find those, two rows of counters sum the prefixes by their hash:
/// one whose counters are not both that high cannot be among them, and the few others are added up from the
/// spool.
class Prefixes {
 public:
  static constexpr std::size_t kMostListed = 50'000;
  static constexpr std::uint64_t kLeastShare = 10'000;
  /// The last part of the name under which the unlisted prefixes of one parent are summed.
  static constexpr std::string_view kOthers = "(other)";

  /// Patterns on their way to the spool and the counters.
  struct Packed {
    struct Addition {
      std::array<std::uint32_t, 2> counters;
      std::uint64_t bytes;
    };

    Buffer entries;
    std::vector<Addition> additions;
    Totals totals;
  };

  /// One worker's part.
  class Counter {
   public:
    explicit Counter(Prefixes& all) : all_(all) {}

    void add(const SizedKey& key) {
      char* const begin = pattern_.reserve(all_.patterns_.room());
      const PaddedView pattern(begin,
                               static_cast<std::size_t>(all_.patterns_.put(begin, key.record.key) - begin));
      table_.at(pattern, PrefixTable::hash_of(pattern)).totals += Totals::of(key);
    }
    /// After a batch: does what it can of `gather` in the parallel step.
    void prepare();
    /// In the ordered step.
    void gather();

   private:
    Prefixes& all_;
    Buffer pattern_;
    PrefixTable table_;
    Packed packed_;
  };

  struct Row {
    PaddedView prefix;
    Totals totals;
  };

  explicit Prefixes(const Context& context) : patterns_(context.settings), spool_(context.spool) {}

  [[nodiscard]] const PrefixPatterns& patterns() const { return patterns_; }
  /// Every key is in exactly one row. The largest comes first. Call it once; the rows last as long as this.
  [[nodiscard]] std::vector<Row> finish();

 private:
  template <typename Handler>
  bool for_each_parent(PaddedView pattern, const Handler& handler) const;
  void pack(const PrefixTable& table, Packed& packed) const;
  void start_spilling();
  void spill(Packed& packed);
  void sum_candidates(std::uint64_t least_bytes, PrefixTable& parents);
  void add_other_rows(std::uint64_t least_bytes, const PrefixTable& parents, std::vector<Row>& rows);

  PrefixPatterns patterns_;
  io::Spool& spool_;
  PrefixTable listed_;
  std::atomic<bool> is_spilling_ = false;
  std::unique_ptr<io::SpillFile> file_;
  std::vector<std::uint64_t> counters_;
  Totals spilled_;
  Arena other_names_;
};

}  // namespace rdbkit::format
