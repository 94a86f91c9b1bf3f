#pragma once

#include <cstdint>

#include "rdbkit/rdb/element.h"
#include "rdbkit/rdb/record.h"
#include "rdbkit/rdb/stream.h"

namespace rdbkit::rdb {

/// How far a walk looks into a value. Copying a value raw needs no walk: see `Record::value()`.
enum class Depth : std::uint8_t {
  skip,      ///< steps over strings and nodes without expanding them
  sizes,     ///< visits every element, but defers compressed ones
  elements,  ///< visits every element, and defers only those above limits::kLongStringBytes
};

/// A packed node, expanded.
struct Node {
  PaddedView bytes;
  io::ByteRange stored;  ///< the string that holds it
  StreamId id;           ///< for a stream's node
};

/// Reads a value's tail without looking at it.
void skip_tail(io::Cursor& in, Encoding encoding);

/// The calls of a walk, all doing nothing. A visitor derives from this and hides those that it wants;
/// they are bound at compile time. Arguments live until the call returns.
struct Visitor {
  static constexpr Depth kDepth = Depth::elements;

  void begin(const ValueHead& /*head*/) {}

  /// A string key's value, or an element of a list or a set.
  void member(const Element& /*member*/) {}
  void scored(const Element& /*member*/, double /*score*/) {}
  /// `expire_at_ms` is 0 if the field does not expire.
  void field(const Element& /*name*/, const Element& /*value*/, std::int64_t /*expire_at_ms*/) {}
  void slot(std::uint64_t /*index*/, const Element& /*value*/) {}
  void entry_begin(StreamId /*id*/, std::uint64_t /*field_count*/) {}
  void entry_field(const Element& /*name*/, const Element& /*value*/) {}
  void entry_end() {}

  /// Whether to expand a node of this size and visit its elements.
  bool opens_node(std::uint64_t /*size*/) { return true; }
  /// Precedes the elements of a node that is opened.
  void node(const Node& /*node*/) {}
  /// Precedes the `member` call for a list element that is a node of its own.
  void bare_node(const Element& /*member*/) {}
  /// Precedes the `slot` call for an element that is stored as a double.
  void float_slot() {}
  /// At Depth::skip, the bytes that a string would gain by expanding.
  void passed_compressed(std::uint64_t /*gain*/) {}

  /// Must read the tail: a stream's state or a module's items. Not called for other values.
  void tail(io::Cursor& in, Encoding encoding) { skip_tail(in, encoding); }
};

}  // namespace rdbkit::rdb
