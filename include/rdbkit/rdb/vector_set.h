#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "rdbkit/io/cursor.h"

namespace rdbkit::rdb {

/// Reads the module items of a vector set (Redis 8), where `u` is a number and `s` a string:
///
///   u dimension, u element count, u quantisation | M << 8, u flags
///   with flag 1: u input dimension, s projection matrix of f32
///   per element: s name, with flag 2 s attributes, s vector, u count, that many u
///
/// The numbers are the element's links in the graph, except the last: its low half is the vector's norm,
/// and its high half the range of an int8 vector, both f32.
class VectorSetReader {
 public:
  enum class Quantization : std::uint8_t { none, int8, binary };

  struct Header {
    std::uint64_t dimension = 0;
    std::uint64_t element_count = 0;
    Quantization quantization = Quantization::none;
    std::uint64_t max_links = 0;        ///< VADD's `M`
    std::uint64_t input_dimension = 0;  ///< before the projection; 0 without one
    PaddedView projection;
  };

  /// Lives until the next call.
  struct Member {
    PaddedView name;
    PaddedView attributes;  ///< JSON, or empty
    std::span<const float> vector;
  };

  /// `in` stands after the module id.
  explicit VectorSetReader(io::Cursor& in);

  [[nodiscard]] const Header& header() const { return header_; }
  /// The next element, or nullptr after the last, when `in` stands at the end of the value.
  [[nodiscard]] const Member* next();

 private:
  std::uint64_t number();
  PaddedView string(Buffer& into);
  void decode(PaddedView stored, std::uint64_t scales);

  io::Cursor& in_;
  Header header_;
  bool has_attributes_ = false;
  std::uint64_t left_ = 0;
  Member member_;
  Buffer projection_;
  Buffer name_;
  Buffer attributes_;
  Buffer stored_;
  std::vector<float> vector_;
};

}  // namespace rdbkit::rdb
