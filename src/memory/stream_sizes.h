#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "rdbkit/memory/model.h"
#include "rdbkit/rdb/stream.h"

namespace rdbkit::memory {

/// The size of a radix tree's nodes, from its keys in ascending order.
class RadixTree {
 public:
  explicit RadixTree(const Model& model) : model_(model) {}

  void add(std::string_view key);
  void add(rdb::StreamId id);
  /// Also empties it.
  [[nodiscard]] std::uint64_t take_bytes();

 private:
  /// Longer names count as their beginning.
  static constexpr std::size_t kMaxKeyBytes = 64;

  void close_below(std::size_t depth);
  [[nodiscard]] std::uint64_t node_bytes(std::uint64_t letters, std::uint64_t pointers) const;

  const Model& model_;
  /// The last key, and how many children the node at each of its bytes has.
  std::array<char, kMaxKeyBytes> last_;
  std::array<std::uint16_t, kMaxKeyBytes + 1> children_;
  std::size_t last_size_ = 0;
  bool is_empty_ = true;
  std::uint64_t bytes_ = 0;
};

/// Reads what follows a stream's nodes, and returns the memory of its groups and its IDMP data.
[[nodiscard]] std::uint64_t stream_state_bytes(const Model& model, io::Cursor& in, rdb::Encoding encoding);

}  // namespace rdbkit::memory
