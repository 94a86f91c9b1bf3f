#include "key_records.h"

#include <cmath>

#include "rdbkit/base/base64.h"
#include "rdbkit/base/score_text.h"
#include "rdbkit/base/utf8.h"
#include "rdbkit/memory/estimate.h"
#include "rdbkit/rdb/walker.h"

namespace rdbkit::rows {
namespace {

using rdb::Element;
using rdb::Type;
using Kind = Node::Kind;

// With what each value adds around its text.
constexpr std::size_t kRecordBytes = 512 * limits::kKiB;
constexpr std::size_t kBytesBesideText = 24;

// As TYPE returns it.
std::string type_name(const rdb::Record& key) {
  return key.type == Type::module ? rdb::module_of(key).name() : std::string(client_name_of(key.type));
}

struct Elements : rdb::Visitor {
  Elements(KeyRecords& out, Type value_type) : records(out), type(value_type) {}

  void begin(const rdb::ValueHead& head) { cursor = head.array_cursor; }
  void member(const Element& member) {
    if (type == Type::string) return records.add_string(member);
    Row& items = records.section("value"_padded, Kind::array);
    items.add({}, records.keep(member));
  }
  void scored(const Element& member, double score) {
    std::array<char, kMaxScoreSize> text;
    Row& items = records.section("value"_padded, Kind::array);
    const std::size_t item = items.open({}, Kind::object);
    items.add("value"_padded, records.keep(member));
    items.add("score"_padded, records.keep({text.data(), put_score(text.data(), score)}),
              std::isinf(score) ? Kind::word : Kind::real);
    items.close(item);
  }
  void field(const Element& name, const Element& value, std::int64_t expire_at_ms) {
    Row& items = records.section("value"_padded, Kind::fields);
    const PaddedView kept = records.keep(name);
    items.add(kept, records.keep(value));
    if (expire_at_ms != 0)
      records.section("fieldTtls"_padded, Kind::fields, true)
          .add(kept, records.keep(expire_at_ms), Kind::integer);
  }
  void slot(std::uint64_t index, const Element& value) {
    Row& items = records.section("value"_padded, Kind::array);
    const std::size_t item = items.open({}, Kind::object);
    items.add("index"_padded, records.keep(index), Kind::integer);
    items.add("value"_padded, records.keep(value));
    items.close(item);
  }

  KeyRecords& records;
  Type type;
  std::optional<std::uint64_t> cursor;
};

// Calls `handler` with each text that is the key's data.
template <typename Handler>
void for_each_datum(Row& record, const Handler& handler) {
  std::size_t names_end = 0;
  for (std::size_t index = 0; index < record.nodes.size(); ++index) {
    Node& node = record.nodes[index];  // NOLINT(misc-const-correctness): a handler may change it
    if (index < names_end) handler(node.name);
    if (node.kind == Kind::text) handler(node.text);
    if (node.kind == Kind::fields) names_end = index + node.size;
  }
}

}  // namespace

PaddedView KeyRecords::keep(std::string_view text) {
  bytes_ += text.size() + kBytesBesideText;
  return arena_.store(text);
}

PaddedView KeyRecords::keep(const Element& element) {
  if (Element::Digits digits; !element.is_deferred()) return keep(std::string_view(element.text(digits)));
  Buffer whole;
  element.for_each_chunk([&](PaddedView chunk) { whole.append(chunk); });
  bytes_ += whole.size();
  return arena_.take(whole);
}

PaddedView KeyRecords::keep(rdb::StreamId id) {
  std::array<char, rdb::StreamId::kMaxTextSize + 8> text;
  return keep({text.data(), id.put_text(text.data())});
}

Row& KeyRecords::section(PaddedView name, Kind kind, bool stays_with_last) {
  if (bytes_ > kRecordBytes && !stays_with_last) hand_on(false);
  auto found = std::ranges::find(sections_, std::string_view(name), &Section::name);
  if (found == sections_.end()) found = sections_.insert(found, {name, kind, {}});
  found->kind = kind;
  return found->items;
}

void KeyRecords::add_string(const Element& value) {
  if (value.size() <= kRecordBytes) return add_single("value"_padded, keep(value), Kind::text);
  std::string part;
  value.for_each_chunk([&](PaddedView chunk) {
    if (part.size() >= kRecordBytes) {
      const std::size_t size = part.size() - utf8::unfinished_suffix(part);
      add_single("value"_padded, keep(std::string_view(part).substr(0, size)), Kind::text);
      hand_on(false);
      part.erase(0, size);
    }
    part += chunk;
  });
  add_single("value"_padded, keep(std::string_view(part)), Kind::text);
}

// From its third encoding on, RedisJSON stores a document as one string.
bool KeyRecords::write_json_document() {
  constexpr unsigned kFirstAsText = 3;
  if (type_ != "ReJSON-RL" || rdb::module_of(*key_).version() != kFirstAsText) return false;
  io::RangeCursor in(rdb::find_tail(*key_, scratch_), scratch_.window);
  Buffer document;
  if (rdb::read_module_tag(in) != rdb::ModuleTag::string) return false;
  const PaddedView text = rdb::copy_string(in, document);
  if (rdb::read_module_tag(in) != rdb::ModuleTag::end) return false;
  add_single("value"_padded, keep(std::string_view(text)), Kind::text);
  return true;
}

void KeyRecords::write_value(const rdb::DumpInfo& source) {
  const rdb::Record& key = *key_;
  if (key.has_metadata() || (key.encoding == rdb::Encoding::module && !write_json_document())) {
    const convert::Plan as_stored(key);
    const convert::Target own = {.dialect = rdb::Dialect::of_dump(source)};
    add_single("payload"_padded, arena_.store(to_base64(keep(payloads_.of_key(key, as_stored, own)))),
               Kind::word);
  } else if (key.type == Type::stream) {
    write_stream(key, scratch_, *this);
  } else if (key.encoding != rdb::Encoding::module) {
    Elements elements(*this, key.type);
    walk(key, scratch_, elements);
    if (elements.cursor) add_single("cursor"_padded, keep(*elements.cursor), Kind::integer);
  }
}

bool KeyRecords::write(const rdb::Record& key, const rdb::DumpInfo& source) {
  key_ = &key;
  type_ = type_name(key);
  is_continued_ = false;
  std::uint64_t size = 0;
  if (settings_.max_key_bytes > 0) {
    const memory::Model model = memory::model_for(source).model;
    size = size_of(model, {model, {}}, key, memory::measure(model, key, {}, scratch_)).total_bytes;
  }
  const bool fits = size <= settings_.max_key_bytes;
  fits ? write_value(source) : add_single("memoryUsage"_padded, keep(size), Kind::integer);
  hand_on(true);
  return fits;
}

void KeyRecords::encode_if_needed() {
  bool is_carried = true;
  for_each_datum(record_, [&](PaddedView text) { is_carried = is_carried && carries_(text); });
  if (is_carried) return;
  for_each_datum(record_, [&](PaddedView& text) { text = arena_.store(to_base64(text)); });
  record_.add("encoding"_padded, "base64"_padded, Kind::word);
}

void KeyRecords::hand_on(bool is_last) {
  record_.nodes.clear();
  record_.add("key"_padded, key_->key);
  if (key_->db != settings_.db) record_.add("db"_padded, keep(key_->db), Kind::integer);
  record_.add("type"_padded, keep(std::string_view(type_)), Kind::word);
  // A reader would take a smaller number for seconds to live. Any such deadline is long past.
  record_.add("ttl"_padded,
              key_->expires() ? keep(std::max(key_->expire_at_ms, kLeastDeadlineMs)) : "-1"_padded,
              Kind::integer);
  if (is_continued_) record_.add("continued"_padded, "true"_padded, Kind::boolean);
  if (is_continued_ || !is_last)
    record_.add("more"_padded, is_last ? "false"_padded : "true"_padded, Kind::boolean);
  for (Section& section : sections_) {
    if (section.items.nodes.empty()) continue;
    const std::size_t index = record_.open(section.name, section.kind);
    record_.nodes.append_range(section.items.nodes);
    record_.close(index);
    section.items.nodes.clear();
  }
  record_.nodes.append_range(singles_.nodes);
  singles_.nodes.clear();
  encode_if_needed();
  handler_(record_);
  arena_.clear();
  bytes_ = 0;
  is_continued_ = true;
}

}  // namespace rdbkit::rows
