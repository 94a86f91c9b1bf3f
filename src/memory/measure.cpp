#include <utility>

#include "layout.h"
#include "rdbkit/memory/shape.h"
#include "rdbkit/rdb/vector_set.h"
#include "rdbkit/rdb/walker.h"
#include "stream_sizes.h"

namespace rdbkit::memory {
namespace {

using rdb::Element;
using rdb::Type;
using Design = Model::Design;

constexpr std::uint64_t kNumberBytes = 8;
constexpr std::uint64_t kNoInteger = 16;

// As redis-rdb-cli defines a number: a sign and digits, with a magnitude below 2^63.
bool is_number(std::string_view text) {
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  const auto magnitude = parse_number<std::uint64_t>(text);
  return magnitude && std::in_range<std::int64_t>(*magnitude);
}

// The element as a server would store it: an integer if it spells one.
[[gnu::always_inline]] inline Element canonical(const Element& element) {
  if (!element.is_bytes() || element.bytes().size() > kMaxDecimalSize ||
      byte_at(element.bytes().data()) > '9')
    return element;
  const auto integer = parse_canonical_integer(element.bytes());
  return integer ? Element::of_integer(*integer) : element;
}

[[gnu::always_inline]] inline void note_largest(const Element& element, Shape& shape) {
  std::uint64_t size = kNumberBytes;
  if (element.is_integer()) {
    if (element.integer() == INT64_MIN) [[unlikely]]
      size = kMaxDecimalSize;
  } else {
    size = element.size();
    if (std::max(size, kNumberBytes) <= shape.largest_element) return;
    if (element.is_bytes() && byte_at(element.bytes().data()) <= '9' && is_number(element.bytes())) {
      size = kNumberBytes;
    }
  }
  shape.largest_element = std::max(shape.largest_element, size);
}

// With the length of the entry before it, which is taken to be as long as this one.
std::uint64_t ziplist_entry_size(const Element& element) {
  if (element.is_integer()) {
    const std::int64_t value = element.integer();
    if (value >= 0 && value <= 12) return 2;
    const auto bytes =
        static_cast<std::uint64_t>(std::bit_width(static_cast<std::uint64_t>(value < 0 ? ~value : value))) /
            8 +
        1;
    return 2 + (bytes > 4 ? 8 : bytes);
  }
  const std::uint64_t size = element.size();
  return size + 2 + (size >= 64 ? 1U : 0U) + (size >= 251 ? 4U : 0U) + (size >= 16384 ? 3U : 0U);
}

// A node's level is random: each further one has a chance of a quarter. This is the expected size.
std::uint64_t skiplist_node_fractions(const Model& model, std::uint64_t member_size) {
  const bool embeds = model.design != Design::separate;
  std::uint64_t bare = bare_node_bytes(model) + (embeds ? Model::string_size(member_size) : 0);
  if (model.design == Design::valkey) ++bare;
  const auto at_level = [&](std::uint64_t level) { return model.allocation(bare + level * kLevelBytes); };
  return 192 * at_level(1) + 48 * at_level(2) + 12 * at_level(3) + 4 * at_level(4) +
         (embeds ? 0 : Shape::kFractions * model.string(member_size));
}

[[gnu::always_inline]] inline std::uint64_t field_bytes(const Model& model, std::uint64_t name,
                                                        std::uint64_t value, bool expires) {
  constexpr std::uint64_t kMaxEmbeddingBytes = 128;
  const std::uint64_t expiry_bytes = model.design == Design::valkey ? 8 : 16;
  if (model.design == Design::separate)
    return model.allocation(Model::string_size(name) + (expires ? expiry_bytes + 2 : 0)) +
           model.string(value);
  const std::uint64_t flagged = Model::flagged_string_size(name) + (expires ? expiry_bytes : 0);
  const std::uint64_t together =
      (expires ? flagged : Model::string_size(name)) + Model::flagged_string_size(value);
  return together <= kMaxEmbeddingBytes ? model.allocation(together)
                                        : model.allocation(kPointerBytes + flagged) + model.string(value);
}

class Measurer : public rdb::Visitor {
 public:
  static constexpr rdb::Depth kDepth = rdb::Depth::sizes;

  Measurer(const Model& model, const rdb::Record& record, Shape& shape)
      : model_(model),
        record_(record),
        shape_(shape),
        is_rebuilt_(!is_loaded_as_stored(model, record)),
        may_pack_(is_rebuilt_ && record.type == Type::list),
        node_ids_(model) {}

  void finish() {
    close_converted_node();
    if (record_.type == Type::stream && shape_.nodes > 0) shape_.fixed_bytes += node_ids_.take_bytes();
  }

  void begin(const rdb::ValueHead& head) {
    may_pack_ =
        may_pack_ || (is_rebuilt_ && head.item_count <= std::max(kMaxPackedFields, kMaxIntsetMembers));
  }
  void node(const rdb::Node& node) {
    if (record_.type == Type::stream) node_ids_.add(node.id);
    if (!is_rebuilt_) return add_node(node.bytes.size());
    // A newer server turns each of a list's ziplists into one listpack.
    close_converted_node();
    converts_nodes_ = record_.encoding == rdb::Encoding::list_quicklist;
  }
  void bare_node(const Element& member) {
    if (!is_rebuilt_) add_node(member.size());
  }

  [[gnu::always_inline]] void member(const Element& member) {
    if (!count(member)) return;
    shape_.separate_fractions += Shape::kFractions * model_.string(member.size());
    if (may_pack_) note_packed(member);
  }
  [[gnu::always_inline]] void scored(const Element& member, double score) {
    if (!count(member)) return;
    if (const std::uint64_t size = member.size(); size != member_size_) {
      member_size_ = size;
      member_fractions_ = skiplist_node_fractions(model_, size);
    }
    shape_.separate_fractions += member_fractions_;
    if (!may_pack_) return;
    note_packed(member);
    shape_.packed_bytes += score_entry_size(score);
  }
  [[gnu::always_inline]] void field(const Element& name, const Element& value, std::int64_t expire_at_ms) {
    const bool expires = expire_at_ms != 0 && model_.has_field_ttls;
    if (expires) [[unlikely]]
      note_expiry(expire_at_ms);
    note_largest(value, shape_);
    if (!count(name)) return;
    shape_.separate_fractions += Shape::kFractions * field_bytes(model_, name.size(), value.size(), expires);
    if (!may_pack_) return;
    note_packed(name);
    note_packed(value);
    if (record_.type == Type::ttlhash && model_.has_field_ttls)
      shape_.packed_bytes += entry_size(Element::of_integer(expire_at_ms));
  }

  void float_slot() { is_float_ = true; }
  void slot(std::uint64_t index, const Element& value) {
    constexpr std::uint64_t kLongText = 32768;
    count(value);
    shape_.slices.add(model_, index);
    // Numbers and short strings live inside the slot's pointer.
    if (std::exchange(is_float_, false) || value.is_integer() || value.size() < kPointerBytes) return;
    shape_.fixed_bytes += model_.allocation(value.size() + (value.size() < kLongText ? 2 : 8));
  }

  void entry_end() { ++shape_.elements; }
  [[gnu::always_inline]] void entry_field(const Element& name, const Element& value) {
    note_largest(name, shape_);
    note_largest(value, shape_);
  }
  void tail(io::Cursor& in, rdb::Encoding encoding) {
    shape_.fixed_bytes += stream_state_bytes(model_, in, encoding);
  }

 private:
  // Returns whether the element's own size matters.
  [[gnu::always_inline]] bool count(const Element& element) {
    ++shape_.elements;
    note_largest(element, shape_);
    return is_rebuilt_;
  }

  void note_expiry(std::int64_t at_ms) {
    ++shape_.expiring_fields;
    shape_.first_expiry_ms = std::min(shape_.first_expiry_ms, at_ms);
    shape_.last_expiry_ms = std::max(shape_.last_expiry_ms, at_ms);
  }

  void note_packed(const Element& element) {
    const Element stored = canonical(element);
    shape_.packed_bytes += entry_size(stored);
    shape_.longest_text = std::max(shape_.longest_text, element.size());
    std::uint64_t width = kNoInteger;
    if (stored.is_integer()) {
      width = std::in_range<std::int32_t>(stored.integer()) ? 4 : 8;
      if (std::in_range<std::int16_t>(stored.integer())) width = 2;
    }
    shape_.integer_width = std::max(shape_.integer_width, width);
  }

  [[nodiscard]] std::uint64_t entry_size(const Element& element) const {
    return model_.packing == rdb::Container::ziplist ? ziplist_entry_size(element)
                                                     : rdb::listpack_entry_size(element);
  }

  [[nodiscard]] std::uint64_t score_entry_size(double score) const {
    if (std::fabs(score) < 0x1p52 && std::trunc(score) == score)
      return entry_size(Element::of_integer(static_cast<std::int64_t>(score)));
    return 2 + (model_.has_small_forms ? fmt::format("{}", score) : fmt::format("{:.17g}", score)).size();
  }

  void add_node(std::uint64_t size) {
    shape_.fixed_bytes += model_.allocation(size);
    ++shape_.nodes;
  }

  void close_converted_node() {
    if (converts_nodes_) add_node(empty_packed_bytes(model_) + std::exchange(shape_.packed_bytes, 0));
  }

  const Model& model_;
  const rdb::Record& record_;
  Shape& shape_;
  bool is_rebuilt_;
  bool may_pack_;
  bool converts_nodes_ = false;
  bool is_float_ = false;
  /// Members mostly have the size of the one before.
  std::uint64_t member_size_ = UINT64_MAX;
  std::uint64_t member_fractions_ = 0;
  RadixTree node_ids_;
};

struct StringMeasurer : rdb::Visitor {
  static constexpr rdb::Depth kDepth = rdb::Depth::sizes;

  explicit StringMeasurer(Shape& measured) : shape(measured) {}

  [[gnu::always_inline]] void member(const Element& value) {
    constexpr std::int64_t kSharedIntegers = 10000;
    shape.elements = 1;
    note_largest(value, shape);
    if (const Element stored = canonical(value); stored.is_integer()) {
      shape.integer_width = kNumberBytes;
      shape.is_shared = stored.integer() >= 0 && stored.integer() < kSharedIntegers;
    } else {
      shape.fixed_bytes = stored.size();
    }
  }

  Shape& shape;
};

// Each element is a node of a graph, with 2 M links, and M more on each of a third of a level on average.
struct VectorSetMeasurer : rdb::Visitor {
  VectorSetMeasurer(const Model& sizes, Shape& measured) : model(sizes), shape(measured) {}

  void tail(io::Cursor& in, rdb::Encoding /*encoding*/) {
    constexpr std::uint64_t kIndexBytes = 1980;
    // With its owner and its place in the tree of names.
    constexpr std::uint64_t kNodeBytes = 428;
    using Quantization = rdb::VectorSetReader::Quantization;
    rdb::VectorSetReader reader(in);
    const rdb::VectorSetReader::Header& header = reader.header();
    std::uint64_t vector_size =
        header.dimension * (header.quantization == Quantization::none ? sizeof(float) : 1);
    if (header.quantization == Quantization::binary) vector_size = (header.dimension + 63) / 64 * 8;
    const std::uint64_t link_bytes = kPointerBytes * header.max_links;
    const std::uint64_t each = kNodeBytes + model.allocation(vector_size) + model.allocation(2 * link_bytes) +
                               model.allocation(link_bytes) / 3;
    shape.fixed_bytes =
        kIndexBytes + (header.projection.empty() ? 0 : model.allocation(header.projection.size()));
    std::string previous;
    while (const rdb::VectorSetReader::Member* member = reader.next()) {
      shape.fixed_bytes += each + text_bytes(member->name.size()) +
                           name_tail_bytes(member->name, previous, header.element_count);
      if (!member->attributes.empty()) shape.fixed_bytes += text_bytes(member->attributes.size());
      previous = member->name;
    }
  }

  [[nodiscard]] std::uint64_t text_bytes(std::uint64_t size) const {
    return size <= kMaxEmbeddedString ? model.allocation(kObjectBytes + Model::flagged_string_size(size))
                                      : kObjectBytes + model.string(size);
  }

  // What is left of a name once it differs from all others is a node of the tree.
  [[nodiscard]] std::uint64_t name_tail_bytes(std::string_view name, std::string_view other,
                                              std::uint64_t count) const {
    constexpr std::uint64_t kTreeNodeBytes = 20;
    const auto unshared = static_cast<std::uint64_t>(name.end() - std::ranges::mismatch(name, other).in1);
    const auto digits = static_cast<std::uint64_t>(std::log10(static_cast<double>(count))) + 1;
    return unshared > digits ? model.allocation(kTreeNodeBytes + unshared - digits) : 0;
  }

  const Model& model;
  Shape& shape;
};

}  // namespace

void Shape::add(const Model& model, const Shape& piece) {
  elements += piece.elements;
  fixed_bytes += piece.fixed_bytes;
  nodes += piece.nodes;
  separate_fractions += piece.separate_fractions;
  packed_bytes += piece.packed_bytes;
  expiring_fields += piece.expiring_fields;
  largest_element = std::max(largest_element, piece.largest_element);
  longest_text = std::max(longest_text, piece.longest_text);
  integer_width = std::max(integer_width, piece.integer_width);
  first_expiry_ms = std::min(first_expiry_ms, piece.first_expiry_ms);
  last_expiry_ms = std::max(last_expiry_ms, piece.last_expiry_ms);
  slices.add(model, piece.slices);
}

Shape measure(const Model& model, const rdb::Record& record, const rdb::Piece& piece, rdb::Scratch& scratch) {
  Shape shape;
  if (record.type == Type::string) {
    StringMeasurer measurer(shape);
    walk(record, scratch, measurer);
  } else if (record.encoding == rdb::Encoding::module) {
    // Only the module knows better than the stored size.
    shape.elements = 1;
    shape.largest_element = shape.fixed_bytes = record.value().size();
    VectorSetMeasurer measurer(model, shape);
    if (record.type == Type::vectorset) walk(record, scratch, measurer);
  } else {
    // A field's expiry is a number, and counts as an element.
    if (record.type == Type::ttlhash) shape.largest_element = kNumberBytes;
    Measurer measurer(model, record, shape);
    walk(record, scratch, measurer, piece);
    measurer.finish();
  }
  return shape;
}

}  // namespace rdbkit::memory
