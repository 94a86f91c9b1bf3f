#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "sizing.h"

namespace rdbkit::format {

/// The details of the few keys that rank highest, usually by size. Among equals, the earlier key wins.
class LargestKeys {
 public:
  static constexpr std::uint64_t kMostKeys = 1000;

  struct Key {
    std::uint64_t rank;
    /// Shortened, if it is long.
    std::string name;
    std::uint64_t size_bytes;
    std::uint64_t db;
    rdb::Type type;
    rdb::Encoding encoding;
    std::uint64_t elements;
    std::optional<std::int64_t> expire_at_ms;
    rdb::Record::Usage usage;
    std::uint32_t usage_value;
  };
  using Ranking = std::multimap<std::uint64_t, Key, std::greater<>>;

  explicit LargestKeys(std::uint64_t count)
      : count_(std::min(count, kMostKeys)), least_rank_(count == 0 ? UINT64_MAX : 0) {}

  /// Adds the key to `candidates` unless it is sure to lose. Thread-safe.
  void consider(const SizedKey& key, std::uint64_t rank, std::vector<Key>& candidates) const {
    if (rank >= least_rank_.load(std::memory_order_relaxed)) [[unlikely]]
      candidates.push_back(describe(key, rank));
  }
  /// Empties `candidates`.
  void add(std::vector<Key>& candidates);
  [[nodiscard]] const Ranking& ranking() const { return ranking_; }

 private:
  [[nodiscard]] static Key describe(const SizedKey& key, std::uint64_t rank);

  std::uint64_t count_;
  std::atomic<std::uint64_t> least_rank_;
  Ranking ranking_;
};

}  // namespace rdbkit::format
