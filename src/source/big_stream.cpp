// XINFO STREAM FULL gives the whole state at one instant. The entries up to its last id follow in pages.

#include <algorithm>
#include <utility>

#include "big_key.h"
#include "rdbkit/rdb/primitives.h"
#include "rdbkit/rdb/stream_writer.h"

namespace rdbkit::source {
namespace {

using rdb::Encoding;
using rdb::StreamId;
using resp::Reply;

StreamId id_of(const Reply& reply) {
  const std::string_view text = reply.text;
  const std::size_t dash = text.find('-');
  const auto ms = parse_number<std::uint64_t>(text.substr(0, dash));
  const auto sequence = parse_number<std::uint64_t>(text.substr(dash + 1));
  if (!ms || !sequence) throw Unreadable();
  return {*ms, *sequence};
}

std::optional<std::int64_t> number_of(const Reply& reply) {
  return reply.kind == Reply::Kind::integer ? std::optional(reply.number) : std::nullopt;
}

// One count limits both the pending lists and the entries that come with them.
Reply read_state(const BigKey& key, std::int64_t length) {
  constexpr std::int64_t kMaxPages = 8;
  std::int64_t pending = 0;
  for (const Reply& group : key.ask({"XINFO", "GROUPS", key.name}).items) {
    pending = std::max(pending, group.member("pending").number);
  }
  const auto page = static_cast<std::int64_t>(key.page_size(length));
  if (pending > kMaxPages * page) throw Unreadable();
  Reply state = key.ask({"XINFO", "STREAM", key.name, "FULL", "COUNT", std::to_string(pending + page)});

  // No command tells the ids of idempotent adding, or the order of NACKed entries.
  constexpr std::int64_t kDefault = rdb::IdempotencySettings::kDefault;
  const bool has_idempotency = state.member("pids-tracked").number > 0 ||
                               number_of(state.member("idmp-duration")).value_or(kDefault) != kDefault ||
                               number_of(state.member("idmp-maxsize")).value_or(kDefault) != kDefault;
  const auto is_incomplete = [](const Reply& group) {
    return group.member("nacked-count").number > 0 ||
           std::cmp_not_equal(group.member("pel-count").number, group.member("pending").items.size());
  };
  if (has_idempotency || std::ranges::any_of(state.member("groups").items, is_incomplete)) throw Unreadable();
  return state;
}

void write_group(const Reply& group, rdb::StreamStateWriter& writer) {
  const Buffer name(group.member("name").text);
  const std::vector<Reply>& pending = group.member("pending").items;
  writer.group({name.view(), id_of(group.member("last-delivered-id")),
                number_of(group.member("entries-read")), pending.size()});
  for (const Reply& entry : pending)
    writer.pending({id_of(entry[0]), entry[2].number, static_cast<std::uint64_t>(entry[3].number)});

  writer.consumers(group.member("consumers").items.size());
  for (const Reply& consumer : group.member("consumers").items) {
    const Buffer consumer_name(consumer.member("name").text);
    const std::vector<Reply>& owned = consumer.member("pending").items;
    writer.consumer({consumer_name.view(), consumer.member("seen-time").number,
                     number_of(consumer.member("active-time")), owned.size()});
    for (const Reply& entry : owned) writer.consumer_pending(id_of(entry[0]));
  }
}

struct Entries {
  std::uint64_t node_count = 0;
  std::uint64_t count = 0;
  StreamId first_id;
};

Entries copy_entries(const BigKey& key, std::int64_t length, const std::string& last_id, Buffer& items) {
  rdb::StreamNodeBuilder node(key.dialect.back_length.value_or(rdb::BackLength::padded));
  Entries entries;
  const auto write_node = [&] {
    node.write(items);
    ++entries.node_count;
  };
  std::vector<std::string_view> fields;
  for (StreamId from;;) {
    const Reply page = key.ask({"XRANGE", key.name, fmt::format("{}-{}", from.ms, from.sequence), last_id,
                                "COUNT", std::to_string(key.page_size(length))});
    for (const Reply& entry : page.items) {
      from = id_of(entry[0]);
      if (entries.count++ == 0) entries.first_id = from;
      fields.clear();
      for (const Reply& field : entry[1].items) fields.emplace_back(field.text);
      node.add(from, fields);
      if (node.is_full()) write_node();
    }
    if (page.items.empty() || page.items.back()[0].text == last_id) break;
    if (++from.sequence == 0) ++from.ms;
  }
  if (!node.empty()) write_node();
  return entries;
}

}  // namespace

StagedValue stage_stream(const BigKey& key, std::int64_t length, Buffer& items) {
  const Reply state = read_state(key, length);
  const Reply& last_id = state.member("last-generated-id");
  const Entries entries = copy_entries(key, length, last_id.text, items);

  StagedValue value;
  value.encoding = Encoding::stream_v1;
  rdb::StreamCounters counters = {entries.count, id_of(last_id), std::nullopt,
                                  state.member("groups").items.size()};
  if (const auto added = number_of(state.member("entries-added"));
      added && key.dialect.reads(Encoding::stream_v2)) {
    value.encoding = key.dialect.reads(Encoding::stream_v3) ? Encoding::stream_v3 : Encoding::stream_v2;
    counters.history = {entries.first_id, id_of(state.member("max-deleted-entry-id")),
                        static_cast<std::uint64_t>(*added)};
  }
  rdb::write_length(value.head, entries.node_count);
  rdb::StreamStateWriter writer(value.encoding, value.tail);
  writer.counters(counters);
  for (const Reply& group : state.member("groups").items) write_group(group, writer);
  return value;
}

}  // namespace rdbkit::source
