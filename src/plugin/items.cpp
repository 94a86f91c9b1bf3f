#include "items.h"

#include <array>

#include "rdbkit/base/score_text.h"
#include "rdbkit/rdb/walker.h"

namespace rdbkit::plugin {

using rdb::Element;
using rdb::Type;

struct ItemVisitor : rdb::Visitor {
  ItemVisitor(Items& gatherer, Type visited) : items(gatherer), type(visited) {}

  template <typename... Elements>
  void add(const Elements&... elements) {
    (items.add(elements), ...);
    items.end_element();
  }
  [[nodiscard]] Element spelled(const char* end) const {
    return Element(PaddedView(text.data(), static_cast<std::size_t>(end - text.data())));
  }

  void member(const Element& member) { type == Type::string ? items.add_parts(member) : add(member); }
  void scored(const Element& member, double score) { add(member, spelled(put_score(text.data(), score))); }
  void field(const Element& name, const Element& value, std::int64_t expire_at_ms) {
    type == Type::ttlhash ? add(name, value, Element::of_integer(expire_at_ms)) : add(name, value);
  }
  void slot(std::uint64_t index, const Element& value) {
    add(spelled(put_decimal(text.data(), index)), value);
  }
  void entry_begin(rdb::StreamId id, std::uint64_t /*field_count*/) {
    entry = spelled(id.put_text(text.data()));
  }
  void entry_field(const Element& name, const Element& value) { add(entry, name, value); }

  Items& items;
  Type type;
  std::array<char, rdb::StreamId::kMaxTextSize + kPadding> text{};
  Element entry;
};

void Items::send_value(const rdb::Record& key, const rdb::DumpInfo& source, bool as_payload,
                       rdbkit_event event, const Send& send) {
  event_ = event;
  event_.is_first = 1;
  send_ = &send;
  event_.item_width = 1;
  if (as_payload || key.encoding == rdb::Encoding::module) {
    const convert::Plan plan(key);
    const convert::Target target = {rdb::Dialect::of_dump(source)};
    add_parts(payloads_.of_key(key, plan, target));
  } else {
    if (key.type == Type::hash || key.type == Type::sortedset || key.type == Type::array)
      event_.item_width = 2;
    if (key.type == Type::ttlhash || key.type == Type::stream) event_.item_width = 3;
    ItemVisitor visitor(*this, key.type);
    walk(key, scratch_, visitor);
  }
  send_waiting(true);
}

void Items::add(const Element& item) {
  const std::size_t before = bytes_.size();
  Element::Digits digits;
  if (item.is_deferred()) {
    item.for_each_chunk([&](PaddedView chunk) { bytes_.append(chunk); });
  } else {
    bytes_.append(item.text(digits));
  }
  items_.push_back({nullptr, bytes_.size() - before});
}

void Items::add_parts(const Element& string) {
  if (!string.is_deferred()) return add(string);
  string.for_each_chunk([&](PaddedView chunk) {
    end_element();
    add(Element(chunk));
  });
}

void Items::end_element() {
  if (bytes_.size() + items_.size() * sizeof(rdbkit_bytes) > limits::kBigValueBytes) send_waiting(false);
}

void Items::send_waiting(bool is_last) {
  const char* next = bytes_.view().data();
  for (rdbkit_bytes& item : items_) {
    item.data = next;
    next += item.size;
  }
  event_.items = items_.data();
  event_.item_count = items_.size();
  event_.is_last = is_last ? 1 : 0;
  (*send_)(event_);
  event_.is_first = 0;
  items_.clear();
  bytes_.clear();
}

}  // namespace rdbkit::plugin
