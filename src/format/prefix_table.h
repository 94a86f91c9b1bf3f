#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "rdbkit/base/buffer.h"
#include "sizing.h"

namespace rdbkit::format {

/// What a group of keys amounts to.
struct Totals {
  std::uint64_t keys = 0;
  std::uint64_t bytes = 0;
  std::uint64_t bytes_without_ttl = 0;

  [[nodiscard]] static Totals of(const SizedKey& key) {
    return {1, key.size.total_bytes, key.record.expires() ? 0 : key.size.total_bytes};
  }
  Totals& operator+=(const Totals& other) {
    keys += other.keys;
    bytes += other.bytes;
    bytes_without_ttl += other.bytes_without_ttl;
    return *this;
  }
  Totals& operator-=(const Totals& other) {
    keys -= other.keys;
    bytes -= other.bytes;
    bytes_without_ttl -= other.bytes_without_ttl;
    return *this;
  }
};

/// Totals by name, in the order in which the names came.
class PrefixTable {
 public:
  struct Entry {
    std::uint64_t hash;
    std::uint32_t name_offset;
    std::uint32_t name_size;
    Totals totals;
  };

  [[nodiscard]] static std::uint64_t hash_of(std::string_view name);

  /// The entry for `name`, which is made if need be. It lasts until the next call.
  Entry& at(PaddedView name, std::uint64_t hash) {
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t slot = hash & mask;; slot = (slot + 1) & mask) {
      if (slots_[slot] == 0) return insert(name, hash, slot);
      Entry& entry = entries_[slots_[slot] - 1];
      if (entry.hash == hash && name_of(entry) == name) return entry;
    }
  }

  [[nodiscard]] std::span<const Entry> entries() const { return entries_; }
  [[nodiscard]] PaddedView name_of(const Entry& entry) const {
    return names_.view().slice(entry.name_offset, entry.name_size);
  }
  void clear();

 private:
  Entry& insert(PaddedView name, std::uint64_t hash, std::size_t slot);

  /// One above an index into `entries_`; 0 is free.
  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(256);
  std::vector<Entry> entries_;
  Buffer names_;
};

}  // namespace rdbkit::format
