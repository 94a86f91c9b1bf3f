#pragma once

#include <cstdint>

#include "rdbkit/memory/model.h"
#include "rdbkit/rdb/record.h"
#include "rdbkit/rdb/string_reader.h"

namespace rdbkit::memory {

/// An array's elements, which a server keeps in slices of 4,096 indexes.
class ArraySlices {
 public:
  /// Indexes must ascend.
  void add(const Model& model, std::uint64_t index) { add(model, {index, index, 1}); }
  void add(const Model& model, const ArraySlices& later);
  /// Of the slices and their directory.
  [[nodiscard]] std::uint64_t bytes(const Model& model) const;

 private:
  struct Slice {
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    std::uint64_t count = 0;

    [[nodiscard]] std::uint64_t bytes(const Model& model) const;
  };

  void add(const Model& model, const Slice& slice);

  /// A neighbouring piece may add to these two. `last_` is empty while there is only one.
  Slice first_;
  Slice last_;
  std::uint64_t inner_bytes_ = 0;
  std::uint64_t block_changes_ = 0;
};

/// What a value's size depends on. The shapes of a value's pieces add up to that of the value.
struct Shape {
  /// Of the sums that hold expected values, which are no whole bytes.
  static constexpr std::uint64_t kFractions = 256;

  /// Members, pairs or entries; 1 for a string or a module value.
  std::uint64_t elements = 0;
  /// The longest member, field or value, where a number counts as 8.
  std::uint64_t largest_element = 0;

  /// Of all that does not depend on the rest: packed nodes, a stream's groups. For a string, its length.
  std::uint64_t fixed_bytes = 0;
  std::uint64_t nodes = 0;
  /// Of the elements, outside a table and in packed form. Each is summed only where it may matter.
  std::uint64_t separate_fractions = 0;
  std::uint64_t packed_bytes = 0;
  std::uint64_t longest_text = 0;
  /// The bytes that the widest element needs in an intset; above 8 if one is no integer.
  std::uint64_t integer_width = 0;
  /// Whether a string is an integer that all keys share.
  bool is_shared = false;

  std::uint64_t expiring_fields = 0;
  std::int64_t first_expiry_ms = INT64_MAX;
  std::int64_t last_expiry_ms = 0;
  ArraySlices slices;

  void add(const Model& model, const Shape& piece);
};

[[nodiscard]] Shape measure(const Model& model, const rdb::Record& record, const rdb::Piece& piece,
                            rdb::Scratch& scratch);

}  // namespace rdbkit::memory
