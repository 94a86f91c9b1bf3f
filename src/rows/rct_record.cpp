#include "rct_record.h"

#include <map>

#include "rdbkit/base/base64.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/rdb/stream.h"
#include "rdbkit/rows/export.h"

namespace rdbkit::rows {
namespace {

constexpr std::string_view kBase64Prefix = "data:;base64,";

const Node& get_member(const Node::Range& members, std::string_view name) {
  const Node* const member = members.find(name);
  if (member == nullptr)
    fail(ErrorKind::corrupt, "it is not a complete record of rct: \"{}\" is missing", name);
  return *member;
}

const Node& get_member(const Node& object, std::string_view name) {
  return get_member(object.children(), name);
}

// Returns the items of an optional array.
Node::Range get_items(const Node& object, std::string_view name) {
  const Node* const array = object.children().find(name);
  return array != nullptr ? array->children() : Node::Range(nullptr, nullptr);
}

PaddedView get_text(const Node& node) {
  if (node.is_container() || node.is_absent())
    fail(ErrorKind::corrupt, "\"{}\" does not have the form that the record's type needs",
         printable_key(node.name));
  return node.text;
}

PaddedView get_text(const Node& object, std::string_view name) { return get_text(get_member(object, name)); }

class RctRecordConverter {
 public:
  explicit RctRecordConverter(Arena& arena) : arena_(arena) {}

  Row convert_record(const Node::Range& members) && {
    row_.add("key"_padded, decode_text(get_text(get_member(members, "key"))));
    row_.add("db"_padded, get_text(get_member(members, "db")));
    if (const Node* const expiry = members.find("expiry")) {
      const auto expire_at_ms = parse_number<std::int64_t>(get_text(*expiry));
      if (!expire_at_ms)
        fail(ErrorKind::corrupt, "expiry: \"{}\" is not an integer", printable_key(expiry->text));
      row_.add("ttl"_padded, arena_.store(std::to_string(std::max(*expire_at_ms, kLeastDeadlineMs))));
    }
    const PaddedView type = get_text(get_member(members, "type"));
    row_.add("type"_padded, type);
    convert_value(type, members);
    return std::move(row_);
  }

 private:
  using Members = std::initializer_list<std::pair<PaddedView, PaddedView>>;

  void convert_value(std::string_view type, const Node::Range& members) {
    const Node* const value = members.find("value");
    const bool is_object = value != nullptr && value->kind == Node::Kind::object;
    if (is_object && type == "sortedset") return convert_sorted_set(*value);
    if (is_object && type == "ttlhash") return convert_hash_with_ttls(*value);
    if (is_object && type == "stream") return convert_stream(*value);
    if (is_object && type == "array") return convert_array(*value);
    if (is_object && type == "vectorset") return convert_vector_set(*value);
    if (is_object && type == "module") {
      const PaddedView payload = get_text(*value, "payload");
      return row_.add("payload"_padded, arena_.store(payload.substr(payload.find(',') + 1)));
    }
    if (value != nullptr) copy_decoded(*value);
  }

  PaddedView decode_text(PaddedView text) {
    if (!text.starts_with(kBase64Prefix)) return text;
    const std::optional<std::string> bytes = from_base64(text.substr(kBase64Prefix.size()));
    if (!bytes) fail(ErrorKind::corrupt, "\"{}\" is not base64", printable_key(text));
    return arena_.store(*bytes);
  }

  // Copies `node` with all that it contains.
  void copy_decoded(const Node& node) {
    for (const Node& part : std::span(&node, node.size))
      row_.nodes.push_back({decode_text(part.name), decode_text(part.text), part.size, part.kind});
  }

  // An export may repeat a name in place of an array. Returns the object's index.
  std::size_t add_object(PaddedView name, Members members) {
    const std::size_t index = row_.open(name, Node::Kind::object);
    for (const auto& [member_name, text] : members) row_.add(member_name, text);
    row_.close(index);
    return index;
  }

  void convert_sorted_set(const Node& value) {
    row_.add("type"_padded, "zset"_padded);
    for (const Node& member : value.children())
      add_object("value"_padded,
                 {{"value"_padded, decode_text(member.name)}, {"score"_padded, get_text(member)}});
  }

  void convert_hash_with_ttls(const Node& value) {
    row_.add("type"_padded, "hash"_padded);
    const std::size_t fields = row_.open("value"_padded, Node::Kind::object);
    for (const Node& field : value.children())
      row_.add(decode_text(field.name), decode_text(get_text(field, "value")));
    row_.close(fields);
    const std::size_t ttls = row_.open("fieldTtls"_padded, Node::Kind::object);
    for (const Node& field : value.children()) {
      if (const PaddedView ttl = get_text(field, "ttl"); ttl != "0") row_.add(decode_text(field.name), ttl);
    }
    row_.close(ttls);
  }

  void convert_array(const Node& value) {
    for (const Node& element : get_member(value, "elements").children())
      add_object("value"_padded,
                 {{"index"_padded, element.name}, {"value"_padded, decode_text(get_text(element))}});
    copy_decoded(get_member(value, "cursor"));
  }

  void convert_vector_set(const Node& value) {
    if (value.children().find("projection") != nullptr)
      fail(ErrorKind::unsupported,
           "no command sets the projection of a vector set with REDUCE; use rct -f dump");
    copy_decoded(get_member(value, "quantization"));
    copy_decoded(get_member(value, "m"));
    const Node& elements = get_member(value, "elements");
    copy_decoded(elements);
    row_.nodes[row_.nodes.size() - elements.size].name = "value"_padded;
  }

  void convert_stream(const Node& value) {
    std::uint64_t entry_count = 0;
    for (const Node& entry : get_member(value, "entries").children()) {
      convert_stream_entry(entry);
      ++entry_count;
    }
    // Redis 6.2 has no counters; a newer server starts them like this when it loads such a stream.
    const bool has_counters = value.children().find("entries_added") != nullptr;
    row_.add("lastId"_padded, get_text(value, "last_id"));
    row_.add("entriesAdded"_padded,
             has_counters ? get_text(value, "entries_added") : arena_.store(std::to_string(entry_count)));
    row_.add("maxDeletedId"_padded, has_counters ? get_text(value, "max_deleted_id") : "0-0"_padded);
    for (const Node& group : get_items(value, "groups")) convert_group(group);
    if (const Node* const idempotency = value.children().find("idempotency"))
      convert_idempotency(*idempotency);
  }

  void convert_stream_entry(const Node& entry) {
    const std::size_t object = add_object("value"_padded, {{"id"_padded, get_text(entry, "id")}});
    const std::size_t body = row_.open("body"_padded, Node::Kind::object);
    for (const Node& pair : get_member(entry, "fields").children()) {
      if (pair.size != 3) fail(ErrorKind::corrupt, "a stream entry's field must be a pair of strings");
      const std::span nodes(&pair, pair.size);
      row_.add(decode_text(get_text(nodes[1])), decode_text(get_text(nodes[2])));
    }
    row_.close(body);
    row_.close(object);
  }

  void convert_group(const Node& group) {
    const std::pair group_name = {"group"_padded, decode_text(get_text(group, "name"))};
    const std::pair last_id = {"lastId"_padded, get_text(group, "last_delivered_id")};
    add_object("groups"_padded, {{"name"_padded, group_name.second}, last_id});
    if (const Node* const count = group.children().find("entries_read"))
      add_object("entriesRead"_padded, {group_name, last_id, {"count"_padded, get_text(*count)}});

    std::map<std::string_view, const Node*> pending;
    for (const Node& entry : get_items(group, "pending")) pending[get_text(entry, "id")] = &entry;
    const auto add_pending = [&](const Node& id) {
      const auto entry = pending.find(get_text(id));
      if (entry == pending.end())
        fail(ErrorKind::corrupt, "the id {} is not pending in its group", printable_key(id.text));
      return add_object("pending"_padded, {group_name,
                                           {"id"_padded, id.text},
                                           {"time"_padded, get_text(*entry->second, "delivery_time")},
                                           {"count"_padded, get_text(*entry->second, "delivery_count")}});
    };
    for (const Node& consumer : get_items(group, "consumers")) {
      const PaddedView name = decode_text(get_text(consumer, "name"));
      add_object("consumers"_padded, {group_name, {"name"_padded, name}});
      for (const Node& id : get_items(consumer, "pending")) {
        const std::size_t object = add_pending(id);
        row_.add("consumer"_padded, name);
        row_.close(object);
      }
    }
    for (const Node& id : get_items(group, "nacked")) add_pending(id);
  }

  void convert_idempotency(const Node& idempotency) {
    const PaddedView duration = get_text(idempotency, "duration");
    const PaddedView max_size = get_text(idempotency, "max_size");
    const rdb::IdempotencySettings settings = {parse_number<std::uint64_t>(duration).value_or(0),
                                               parse_number<std::uint64_t>(max_size).value_or(0)};
    if (!settings.is_default())
      add_object("idempotency"_padded, {{"duration"_padded, duration}, {"maxSize"_padded, max_size}});
    for (const Node& producer : get_items(idempotency, "producers")) {
      for (const Node& message : get_items(producer, "messages")) {
        add_object("messages"_padded, {{"producer"_padded, decode_text(get_text(producer, "name"))},
                                       {"message"_padded, decode_text(get_text(message, "message_id"))},
                                       {"id"_padded, get_text(message, "id")}});
      }
    }
  }

  Arena& arena_;
  Row row_;
};

}  // namespace

bool is_rct_record(const Node::Range& members) {
  constexpr std::array<std::string_view, 5> kRctMembers = {"key", "value", "db", "type", "expiry"};
  for (const Node& member : members) {
    if (!std::ranges::contains(kRctMembers, std::string_view(member.name))) return false;
  }
  const Node* const db = members.find("db");
  return db != nullptr && db->kind == Node::Kind::integer;
}

Row convert_rct_record(const Node::Range& members, Arena& arena) {
  return RctRecordConverter(arena).convert_record(members);
}

}  // namespace rdbkit::rows
