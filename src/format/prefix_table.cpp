#include "prefix_table.h"

#include <xxhash.h>

namespace rdbkit::format {

std::uint64_t PrefixTable::hash_of(std::string_view name) { return XXH3_64bits(name.data(), name.size()); }

PrefixTable::Entry& PrefixTable::insert(PaddedView name, std::uint64_t hash, std::size_t slot) {
  entries_.push_back(
      {hash, static_cast<std::uint32_t>(names_.size()), static_cast<std::uint32_t>(name.size()), {}});
  names_.commit(put_padded(names_.reserve(name.size() + 1), name));
  slots_[slot] = static_cast<std::uint32_t>(entries_.size());
  if (4 * entries_.size() > slots_.size()) [[unlikely]] {
    slots_.assign(2 * slots_.size(), 0);
    const std::size_t mask = slots_.size() - 1;
    for (std::uint32_t number = 0; const Entry& entry : entries_) {
      for (slot = entry.hash & mask; slots_[slot] != 0;) slot = (slot + 1) & mask;
      slots_[slot] = ++number;
    }
  }
  return entries_.back();
}

void PrefixTable::clear() {
  std::ranges::fill(slots_, 0);
  entries_.clear();
  names_.clear();
}

}  // namespace rdbkit::format
