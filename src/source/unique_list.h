#pragma once

#include <xxhash.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "rdbkit/io/sorter.h"

namespace rdbkit::source {

/// Collects what SCAN and its kin return, which may hold a name twice, in bounded memory.
class UniqueList {
 public:
  UniqueList(io::Spool& spool, std::size_t memory_bytes) : sorter_(spool, memory_bytes) {}

  void add(std::string_view name, std::string_view value = {}) {
    entry_.clear();
    entry_.append_le(std::uint64_t{name.size()});
    entry_.append(name);
    entry_.append(value);
    sorter_.add(XXH3_64bits(name.data(), name.size()), entry_.view());
  }

  /// Calls `handler(name, value)` once for each name, with its first value.
  template <typename Handler>
  void drain(const Handler& handler) {
    std::uint64_t last_hash = 0;
    std::vector<std::string> with_last_hash;
    sorter_.drain([&](std::uint64_t hash, std::string_view stored) {
      // The sorter's bytes lie in buffers, so they are padded.
      const PaddedView entry(stored.data() + sizeof(std::uint64_t), stored.size() - sizeof(std::uint64_t));
      const PaddedView name = entry.slice(0, load_le<std::uint64_t>(stored.data()));
      if (std::exchange(last_hash, hash) != hash) with_last_hash.clear();
      if (std::ranges::count(with_last_hash, std::string_view(name)) > 0) return true;
      with_last_hash.emplace_back(name);
      handler(name, entry.slice(name.size(), entry.size() - name.size()));
      return true;
    });
  }

 private:
  io::Sorter sorter_;
  Buffer entry_;
};

}  // namespace rdbkit::source
