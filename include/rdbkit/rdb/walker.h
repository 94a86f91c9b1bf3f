#pragma once

#include <cstdint>
#include <type_traits>

#include "rdbkit/rdb/array.h"
#include "rdbkit/rdb/intset.h"
#include "rdbkit/rdb/listpack.h"
#include "rdbkit/rdb/string_reader.h"
#include "rdbkit/rdb/visitor.h"
#include "rdbkit/rdb/ziplist.h"
#include "rdbkit/rdb/zipmap.h"

/// The one place that knows how each encoding lays out its items. Stepping over a value and visiting its
/// elements are the same walk at different depths. Damage throws a corrupt Error.
namespace rdbkit::rdb {

[[nodiscard]] ValueHead read_unusual_head(io::Cursor& in, Encoding encoding);

[[nodiscard, gnu::always_inline]] inline ValueHead read_head(io::Cursor& in, Encoding encoding) {
  const EncodingInfo& info = info_of(encoding);
  if (info.type == Type::ttlhash || info.type == Type::array || info.type == Type::module) [[unlikely]] {
    return read_unusual_head(in, encoding);
  }
  ValueHead head;
  head.item_count = info.frame == Frame::single ? 1 : read_length(in);
  return head;
}

template <typename V>
class ItemWalker {
  static constexpr bool kSkips = V::kDepth == Depth::skip;

 public:
  /// Skipping works on any cursor; looking at elements needs one that can come back to them.
  using Input = std::conditional_t<kSkips, io::Cursor, io::RangeCursor>;

  ItemWalker(Input& in, Scratch& scratch, V& visitor) : in_(in), scratch_(scratch), visitor_(visitor) {}

  /// Walks `count` items.
  [[gnu::always_inline]] void walk(Encoding encoding, const ValueHead& head, std::uint64_t count) {
    if (encoding == Encoding::string) {
      visitor_.member(string(scratch_.first));
    } else {
      walk_collection(encoding, head, count);
    }
  }

 private:
  void walk_collection(Encoding encoding, const ValueHead& head, std::uint64_t count) {
    const EncodingInfo& info = info_of(encoding);
    if (info.container != Container::none) {
      for (; count > 0; --count) packed_item(encoding, info);
    } else if (info.type == Type::hash || info.type == Type::ttlhash) {
      for (; count > 0; --count) field(encoding, head.field_expiry_base_ms);
    } else if (info.type == Type::sortedset) {
      for (; count > 0; --count) {
        const Element member = string(scratch_.first);
        visitor_.scored(member, encoding == Encoding::zset ? read_binary_score(in_) : read_text_score(in_));
      }
    } else if (info.type == Type::array) {
      for (; count > 0; --count) array_slot();
    } else {
      for (; count > 0; --count) visitor_.member(string(scratch_.first));
    }
  }

  [[gnu::always_inline]] Element string(StringReader& reader) {
    const StringHeader header = read_string_header(in_);
    if constexpr (kSkips) {
      pass(header);
      return {};
    } else if constexpr (V::kDepth == Depth::sizes) {
      return reader.read(in_, header, kMaxDecimalSize);  // anything longer is no number
    } else {
      return reader.read(in_, header);
    }
  }

  [[gnu::always_inline]] void pass(const StringHeader& header) {
    in_.skip(header.stored_size);
    if (header.size > header.stored_size) visitor_.passed_compressed(header.size - header.stored_size);
  }

  [[gnu::always_inline]] void field(Encoding encoding, std::int64_t base_ms) {
    std::uint64_t expire_at_ms = 0;
    if (encoding == Encoding::hash_ttl || encoding == Encoding::hash_ttl_rc) {
      expire_at_ms = read_length(in_);
      // Stored one above the distance from the base, to leave 0 for none.
      if (encoding == Encoding::hash_ttl && expire_at_ms != 0) {
        expire_at_ms += static_cast<std::uint64_t>(base_ms) - 1;
      }
    }
    const Element name = string(scratch_.first);
    const Element value = string(scratch_.second);
    if (encoding == Encoding::hash_ttl_valkey) {
      const auto stored = in_.template fixed<std::int64_t>();
      expire_at_ms = stored == -1 ? 0 : static_cast<std::uint64_t>(std::max<std::int64_t>(stored, 1));
    }
    visitor_.field(name, value, field_expiry(static_cast<std::int64_t>(expire_at_ms)));
  }

  static std::int64_t field_expiry(std::int64_t at_ms) {
    if (at_ms < 0) [[unlikely]]
      fail(ErrorKind::corrupt, "a hash field expires at {}", at_ms);
    return at_ms;
  }

  void array_slot() {
    const std::uint64_t index = read_length(in_);
    const std::uint64_t tag = read_length(in_);
    if (tag > static_cast<std::uint64_t>(ArrayTag::short_string)) {
      fail_at(in_, "an array element has the unknown tag {}", tag);
    }
    FloatText text;
    Element value;
    if (static_cast<ArrayTag>(tag) == ArrayTag::integer) {
      value = Element::of_integer(in_.template fixed<std::int64_t>());
    } else if (static_cast<ArrayTag>(tag) == ArrayTag::floating) {
      const auto number = in_.template fixed<double>();
      if (!std::isfinite(number)) fail_at(in_, "an array element is not a finite number");
      visitor_.float_slot();
      if (!kSkips) value = Element(array_float_text(number, text));
    } else {
      value = string(scratch_.first);
    }
    visitor_.slot(index, value);
  }

  void packed_item(Encoding encoding, const EncodingInfo& info) {
    StreamId id;
    if (info.type == Type::stream) {
      id = read_stream_node_id(in_);
    } else if (encoding == Encoding::list_quicklist2) {
      constexpr std::uint64_t kBareElement = 1;
      constexpr std::uint64_t kListpack = 2;
      const std::uint64_t kind = read_length(in_);
      if (kind == kBareElement) {
        const Element member = string(scratch_.first);
        visitor_.bare_node(member);
        return visitor_.member(member);
      }
      if (kind != kListpack) fail_at(in_, "a list node is of the unknown kind {}", kind);
    }
    const std::uint64_t begin = in_.offset();
    const StringHeader header = read_string_header(in_);
    if constexpr (!kSkips) {
      if (visitor_.opens_node(header.size)) return open_node(info, header, begin, id);
    }
    pass(header);
  }

  void open_node(const EncodingInfo& info, const StringHeader& header, std::uint64_t begin, StreamId id) {
    const bool large = header.size > limits::kBigValueBytes;
    if (large) scratch_.before_large_node();
    try {
      const PaddedView bytes = scratch_.first.read_whole(in_, header);
      visitor_.node({bytes, in_.between(begin, in_.offset()), id});
      if (info.type == Type::stream) {
        walk_stream_node(id, bytes, scratch_.stream_fields, visitor_);
      } else if (info.container == Container::listpack) {
        entries(ListpackCursor(bytes), info.type);
      } else if (info.container == Container::ziplist) {
        entries(ZiplistCursor(bytes), info.type);
      } else if (info.container == Container::intset) {
        members(IntsetCursor(bytes));
      } else {
        fields(ZipmapCursor(bytes), false);
      }
    } catch (Error& error) {
      error.locate({.offset = begin});
      throw;
    }
    if (large) scratch_.first.release();
  }

  template <typename Entries>
  void entries(Entries entries, Type type) {
    if (type == Type::hash || type == Type::ttlhash) return fields(entries, type == Type::ttlhash);
    if (type != Type::sortedset) return members(entries);
    while (!entries.at_end()) {
      const Element member = entries.next();
      const Element score = entries.next();
      visitor_.scored(member,
                      score.is_integer() ? static_cast<double>(score.integer()) : parse_score(score.bytes()));
    }
    entries.finish();
  }

  template <typename Entries>
  void members(Entries entries) {
    while (!entries.at_end()) visitor_.member(entries.next());
    entries.finish();
  }

  template <typename Entries>
  void fields(Entries entries, bool with_expiry) {
    while (!entries.at_end()) {
      const Element name = entries.next();
      const Element value = entries.next();
      std::int64_t expire_at_ms = 0;
      if (with_expiry) [[unlikely]] {
        const Element expiry = entries.next();
        if (!expiry.is_integer()) fail(ErrorKind::corrupt, "a hash field's expiry is not a number");
        expire_at_ms = field_expiry(expiry.integer());
      }
      visitor_.field(name, value, expire_at_ms);
    }
    entries.finish();
  }

  Input& in_;
  Scratch& scratch_;
  V& visitor_;
};

/// Walks one piece of a key's value; by default, all of it.
template <typename V>
void walk(const Record& record, Scratch& scratch, V& visitor, const Piece& piece = {}) {
  using Part = Piece::Part;
  if (piece.part == Part::head) return visitor.begin(piece.head);
  const bool whole = piece.part == Part::whole;
  const io::ByteRange& part = piece.part == Part::items ? piece.items : piece.tail;
  io::RangeCursor in(whole ? record.value() : part, scratch.window);
  if (piece.part != Part::tail) {
    const ValueHead head = whole ? read_head(in, record.encoding) : piece.head;
    if (whole) visitor.begin(head);
    ItemWalker<V>(in, scratch, visitor).walk(record.encoding, head, head.item_count);
  }
  if (piece.closes() && has_tail(record.encoding)) visitor.tail(in, record.encoding);
}

/// Where a value's tail lies. For a whole value this steps over its items.
[[nodiscard]] io::ByteRange find_tail(const Record& record, Scratch& scratch, const Piece& piece = {});

/// The id of the module that owns the value. Requires an encoding with Frame::module.
[[nodiscard]] ModuleId module_of(const Record& record);

}  // namespace rdbkit::rdb
