#include "big_key.h"

#include <algorithm>
#include <array>

#include "pages.h"
#include "rdbkit/rdb/primitives.h"
#include "rdbkit/rdb/writer.h"
#include "unique_list.h"

namespace rdbkit::source {
namespace {

using rdb::Element;
using rdb::Encoding;
using resp::Reply;

constexpr std::uint64_t kPageBytes = limits::kMiB;

// Calls `handler(items)` for each page of HSCAN, SSCAN or ZSCAN.
void for_each_page(const BigKey& key, std::string_view command, std::int64_t length,
                   const std::function<void(const std::vector<Reply>&)>& handler) {
  const std::string count = std::to_string(key.page_size(length));
  const bool asks_for_deadlines = command == "HSCAN" && key.dialect.has_field_ttls();
  if (!source::for_each_page(key.job.server, {{command, key.name}, {"COUNT", count}, !asks_for_deadlines},
                             handler))
    throw Unreadable();
}

StagedValue plain_value(Encoding encoding, std::uint64_t count, std::int64_t base_ms = 0) {
  StagedValue value;
  value.encoding = encoding;
  value.is_empty = count == 0;
  rdb::write_plain_head(value.head, encoding, count, base_ms);
  return value;
}

StagedValue stage_string(const BigKey& key, std::int64_t length, Buffer& items) {
  std::uint64_t size = 0;
  for (std::uint64_t at = 0; at < static_cast<std::uint64_t>(length); at += kPageBytes) {
    const Reply part =
        key.ask({"GETRANGE", key.name, std::to_string(at), std::to_string(at + kPageBytes - 1)});
    items.append(part.text);
    size += part.text.size();
  }
  StagedValue value;
  rdb::write_length(value.head, size);
  return value;
}

StagedValue stage_list(const BigKey& key, std::int64_t length, Buffer& items) {
  const std::uint64_t step = key.page_size(length);
  std::uint64_t count = 0;
  for (std::uint64_t at = 0; at < static_cast<std::uint64_t>(length); at += step) {
    const Reply page = key.ask({"LRANGE", key.name, std::to_string(at), std::to_string(at + step - 1)});
    for (const Reply& element : page.items) rdb::write_string(items, element.text);
    count += page.items.size();
  }
  return plain_value(Encoding::list, count);
}

StagedValue stage_set(const BigKey& key, std::int64_t length, Buffer& items) {
  UniqueList members(key.job.spool, key.job.sort_memory_bytes);
  for_each_page(key, "SSCAN", length, [&](const std::vector<Reply>& page) {
    for (const Reply& member : page) members.add(member.text);
  });
  std::uint64_t count = 0;
  members.drain([&](PaddedView member, PaddedView /*value*/) {
    rdb::write_string(items, member);
    ++count;
  });
  return plain_value(Encoding::set, count);
}

StagedValue stage_sorted_set(const BigKey& key, std::int64_t length, Buffer& items) {
  UniqueList members(key.job.spool, key.job.sort_memory_bytes);
  for_each_page(key, "ZSCAN", length, [&](const std::vector<Reply>& page) {
    for (std::size_t at = 0; at + 1 < page.size(); at += 2) members.add(page[at].text, page[at + 1].text);
  });
  const Encoding encoding = key.dialect.reads(Encoding::zset) ? Encoding::zset : Encoding::zset_text;
  std::uint64_t count = 0;
  members.drain([&](PaddedView member, PaddedView score) {
    rdb::write_scored(items, encoding, Element(member), rdb::parse_score(score));
    ++count;
  });
  return plain_value(encoding, count);
}

// -1 for a field without a TTL, and -2 for one that is gone.
Reply field_deadlines(const BigKey& key, const std::vector<Reply>& page) {
  if (!key.dialect.has_field_ttls() || page.empty()) return {};
  const std::string count = std::to_string(page.size() / 2);
  std::vector<std::string_view> words = {"HPEXPIRETIME", key.name, "FIELDS", count};
  for (std::size_t at = 0; at + 1 < page.size(); at += 2) words.emplace_back(page[at].text);
  key.job.server.send(words);
  Reply reply = key.job.server.receive();
  if (reply.items.size() != page.size() / 2) throw Unreadable();
  return reply;
}

StagedValue stage_hash(const BigKey& key, std::int64_t length, Buffer& items) {
  UniqueList fields(key.job.spool, key.job.sort_memory_bytes);
  std::int64_t base_ms = INT64_MAX;
  Buffer entry;
  for_each_page(key, "HSCAN", length, [&](const std::vector<Reply>& page) {
    const Reply deadlines = field_deadlines(key, page);
    for (std::size_t at = 0; at + 1 < page.size(); at += 2) {
      const std::int64_t deadline_ms = deadlines[at / 2].number;
      if (deadline_ms == -2) continue;
      if (deadline_ms > 0) base_ms = std::min(base_ms, deadline_ms);
      entry.clear();
      entry.append_le(std::max<std::int64_t>(deadline_ms, 0));
      entry.append(page[at + 1].text);
      fields.add(page[at].text, entry.view());
    }
  });
  const Encoding encoding = rdb::plain_hash_encoding(key.dialect.family, base_ms != INT64_MAX);
  std::uint64_t count = 0;
  fields.drain([&](PaddedView name, PaddedView stored) {
    const PaddedView value = stored.slice(sizeof(std::int64_t), stored.size() - sizeof(std::int64_t));
    rdb::write_field(items, encoding, base_ms, Element(name), Element(value),
                     load_le<std::int64_t>(stored.data()));
    ++count;
  });
  return plain_value(encoding, count, base_ms);
}

struct PagedType {
  std::string_view type;
  std::string_view length_command;
  StagedValue (*stage)(const BigKey& key, std::int64_t length, Buffer& items);
  /// Whether it is read by position, so that a change meanwhile could hide elements that were there all
  /// along.
  bool must_hold_still;
};

constexpr auto kKinds = std::to_array<PagedType>({
    {"string", "STRLEN", stage_string, true},
    {"list", "LLEN", stage_list, true},
    {"set", "SCARD", stage_set, false},
    {"zset", "ZCARD", stage_sorted_set, false},
    {"hash", "HLEN", stage_hash, false},
    {"stream", "XLEN", stage_stream, false},
});

const PagedType* find_kind(const Reply& type) {
  const auto* kind = std::ranges::find(kKinds, type.text, &PagedType::type);
  return kind == kKinds.end() ? nullptr : kind;
}

// Returns false if the key changed, and had to hold still.
bool try_copy(const BigKey& key, Buffer& out) {
  net::Connection& server = key.job.server;
  const PagedType* const kind = find_kind(key.ask({"TYPE", key.name}));
  if (kind == nullptr || (kind->must_hold_still && !key.fetcher.has_transactions())) throw Unreadable();
  if (kind->must_hold_still) static_cast<void>(key.ask({"WATCH", key.name}));

  const auto file = key.job.spool.create(io::Spool::Use::lasting);
  Outlet items(limits::kBatchBytes, [&](PaddedView bytes) { file->append(bytes); });
  const StagedValue value = kind->stage(key, key.ask({kind->length_command, key.name}).number, items);
  items.flush();
  const std::optional<std::int64_t> deadline_ms = key.fetcher.deadline(key.name);
  if (kind->must_hold_still) {
    server.require({"MULTI"});
    if (server.require({"EXEC"}).kind == Reply::Kind::nil) return false;
  }
  if (!deadline_ms) return true;
  if (value.is_empty) return false;

  if (*deadline_ms >= 0) rdb::write_expiry(out, *deadline_ms);
  out.append_le(info_of(value.encoding).type_byte);
  rdb::write_string(out, key.name);
  out.append(value.head.view());
  io::ByteRange(*file, 0, file->end()).append_to(out);
  out.append(value.tail.view());
  return true;
}

}  // namespace

Reply BigKey::ask(net::Connection::WordList words) const {
  Reply reply = job.server.call(words);
  if (reply.is_error()) throw Unreadable();
  return reply;
}

std::uint64_t BigKey::page_size(std::int64_t length) const {
  constexpr std::uint64_t kMaxElements = 4000;
  const std::uint64_t element_bytes =
      size_in_bytes / static_cast<std::uint64_t>(std::max<std::int64_t>(length, 1));
  return std::clamp<std::uint64_t>(kPageBytes / (element_bytes + 1), 1, kMaxElements);
}

std::vector<std::uint64_t> estimate_sizes(net::Connection& server, const std::vector<std::string>& keys) {
  std::vector<std::uint64_t> sizes(keys.size());
  constexpr std::uint64_t kUsualElementBytes = 100;
  std::vector<const PagedType*> kinds;
  for (const std::string& key : keys) server.send({"TYPE", key});
  while (kinds.size() < keys.size()) kinds.push_back(find_kind(server.receive()));
  for (std::size_t index = 0; index < keys.size(); ++index) {
    if (kinds[index] != nullptr) server.send({kinds[index]->length_command, keys[index]});
  }
  for (std::size_t index = 0; index < keys.size(); ++index) {
    if (kinds[index] == nullptr) continue;
    const auto length = static_cast<std::uint64_t>(std::max<std::int64_t>(server.receive().number, 0));
    sizes[index] = length * (kinds[index]->type == "string" ? 1 : kUsualElementBytes);
  }
  return sizes;
}

bool copy_in_pieces(const BigKey& key, Buffer& out) {
  constexpr int kAttempts = 2;
  try {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      if (try_copy(key, out)) return true;
    }
  } catch (const Unreadable&) {
    key.job.server.call({"UNWATCH"});
  }
  return false;
}

}  // namespace rdbkit::source
