#include "largest_keys.h"

#include "rdbkit/base/utf8.h"

namespace rdbkit::format {

LargestKeys::Key LargestKeys::describe(const SizedKey& key, std::uint64_t rank) {
  constexpr std::size_t kMostNameBytes = 512;
  const rdb::Record& record = key.record;
  std::string name(record.key.substr(0, kMostNameBytes));
  if (name.size() < record.key.size())
    name = name.substr(0, name.size() - utf8::unfinished_suffix(name)) + "…";
  return {rank,
          std::move(name),
          key.size.total_bytes,
          record.db,
          record.type,
          record.encoding,
          key.shape.elements,
          record.expires() ? std::optional(record.expire_at_ms) : std::nullopt,
          record.usage,
          record.usage_value};
}

void LargestKeys::add(std::vector<Key>& candidates) {
  for (Key& key : candidates) {
    const std::uint64_t rank = key.rank;
    if (rank < least_rank_) continue;
    ranking_.emplace(rank, std::move(key));
    if (ranking_.size() > count_) ranking_.erase(std::prev(ranking_.end()));
    if (ranking_.size() == count_) least_rank_ = ranking_.rbegin()->first + 1;
  }
  candidates.clear();
}

}  // namespace rdbkit::format
