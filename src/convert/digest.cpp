// Elements without an order are hashed one by one and summed. A list is a polynomial modulo a prime, which
// keeps its order and can still be put together from pieces.
#include "rdbkit/convert/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <bit>

#include "rdbkit/rdb/vector_set.h"
#include "rdbkit/rdb/walker.h"

namespace rdbkit::convert {
namespace {

using rdb::Element;
using rdb::StreamId;
using rdb::Type;

constexpr std::uint64_t kPrime = (std::uint64_t{1} << 61) - 1;
constexpr std::uint64_t kListBase = 0x1b873593cc9e2d51;

std::uint64_t times_plus(std::uint64_t factor, std::uint64_t other, std::uint64_t addend) {
  const auto product = static_cast<__uint128_t>(factor) * other + addend;
  const std::uint64_t folded =
      (static_cast<std::uint64_t>(product) & kPrime) + static_cast<std::uint64_t>(product >> 61);
  const std::uint64_t again = (folded & kPrime) + (folded >> 61);
  return again >= kPrime ? again - kPrime : again;
}

template <typename... Numbers>
std::uint64_t mix(Numbers... numbers) {
  const std::array<std::uint64_t, sizeof...(numbers)> all = {numbers...};
  return XXH3_64bits(all.data(), sizeof all);
}

std::uint64_t hash(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }
std::uint64_t hash(StreamId id) { return mix(id.ms, id.sequence); }

[[gnu::noinline]] std::uint64_t hash_chunks(const std::function<void(const ChunkHandler&)>& produce) {
  XXH3_state_t state;
  XXH3_64bits_reset(&state);
  produce([&](PaddedView chunk) { XXH3_64bits_update(&state, chunk.data(), chunk.size()); });
  return XXH3_64bits_digest(&state);
}

std::uint64_t hash(const Element& element) {
  if (element.is_deferred())
    return hash_chunks([&](const ChunkHandler& handler) { element.for_each_chunk(handler); });
  Element::Digits digits;
  return hash(element.text(digits));
}

// A HyperLogLog's header caches its count, which a mere PFCOUNT fills in.
std::uint64_t hash_of_string(const Element& value) {
  constexpr std::size_t kHeaderBytes = 16;
  if (!value.is_bytes() || value.size() < kHeaderBytes || !value.bytes().starts_with("HYLL"))
    return hash(value);
  return mix(load_le<std::uint64_t>(value.bytes().data()), hash(value.bytes().substr(kHeaderBytes)));
}

class StreamState final : public rdb::StreamStateVisitor {
 public:
  StreamState(Digest& digest, const DigestSettings& settings)
      : digest_(digest),
        with_consumers_(!settings.ignores_consumers),
        with_idle_(with_consumers_ && !settings.ignores_idle_consumers),
        with_delivery_counts_(!settings.ignores_delivery_counts) {}

 private:
  void counters(const rdb::StreamCounters& counters) override { digest_.position = hash(counters.last_id); }
  void group(const rdb::StreamGroup& group) override {
    group_ = hash(group.name);
    digest_.groups += mix(group_, hash(group.last_delivered_id));
  }
  void pending(const rdb::PendingEntry& entry) override {
    digest_.groups += mix(group_, hash(entry.id), with_delivery_counts_ ? entry.delivery_count : 0);
  }
  void consumer(const rdb::StreamConsumer& consumer) override {
    consumer_ = mix(group_, hash(consumer.name));
    if (with_idle_) digest_.groups += consumer_;
  }
  void consumer_pending(StreamId id) override {
    if (with_consumers_) digest_.groups += mix(consumer_, hash(id));
  }

  Digest& digest_;
  bool with_consumers_;
  bool with_idle_;
  bool with_delivery_counts_;
  std::uint64_t group_ = 0;
  std::uint64_t consumer_ = 0;
};

// The graph is left out, since it depends on the order of insertion.
void digest_vector_set(io::Cursor& in, Digest& digest) {
  rdb::VectorSetReader reader(in);
  while (const auto* member = reader.next()) {
    ++digest.length;
    digest.elements += mix(hash(member->name), hash(member->attributes),
                           XXH3_64bits(member->vector.data(), member->vector.size_bytes()));
  }
}

void digest_module_items(io::Cursor& in, Digest& digest) {
  using Tag = rdb::ModuleTag;
  for (Tag tag = rdb::read_module_tag(in); tag != Tag::end; tag = rdb::read_module_tag(in)) {
    std::uint64_t item = 0;
    if (tag == Tag::string) {
      item = hash_chunks(
          [&](const ChunkHandler& handler) { rdb::stream_string(in, rdb::read_string_header(in), handler); });
    } else if (tag == Tag::float32) {
      item = in.fixed<std::uint32_t>();
    } else {
      item = tag == Tag::float64 ? in.fixed<std::uint64_t>() : rdb::read_length(in);
    }
    digest.elements = mix(digest.elements, item);
  }
}

struct Digester : rdb::Visitor {
  Digester(Type digested, const DigestSettings& given) : type(digested), settings(given) {
    digest.list_factor = type == Type::list ? 1 : 0;
  }

  void begin(const rdb::ValueHead& head) {
    digest.position = head.array_cursor ? *head.array_cursor + 1 : head.module.bits >> 10;
  }
  void add(std::uint64_t element) {
    ++digest.length;
    digest.elements += element;
  }
  void member(const Element& member) {
    if (type == Type::string) {
      digest.length = member.size();
      digest.elements = hash_of_string(member);
    } else if (type == Type::list) {
      ++digest.length;
      digest.elements = times_plus(digest.elements, kListBase, hash(member));
      digest.list_factor = times_plus(digest.list_factor, kListBase, 0);
    } else {
      add(hash(member));
    }
  }
  // Adding zero makes -0 into 0, as small sorted sets do.
  void scored(const Element& member, double score) {
    add(mix(hash(member), std::bit_cast<std::uint64_t>(score + 0.0)));
  }
  void field(const Element& name, const Element& value, std::int64_t expire_at_ms) {
    const std::uint64_t name_hash = hash(name);
    const std::uint64_t content = mix(name_hash, hash(value));
    if (expire_at_ms != 0 && expire_at_ms < settings.due_before_ms) return;
    if (expire_at_ms == 0 || !settings.on_expiring_field) return add(content);
    settings.on_expiring_field({name_hash, content, expire_at_ms});
  }
  void slot(std::uint64_t index, const Element& value) { add(mix(index, hash(value))); }
  void entry_begin(StreamId id, std::uint64_t /*field_count*/) { entry = hash(id); }
  void entry_field(const Element& name, const Element& value) { entry = mix(entry, hash(name), hash(value)); }
  void entry_end() { add(entry); }

  void tail(io::Cursor& in, rdb::Encoding encoding) {
    if (type == Type::vectorset) return digest_vector_set(in, digest);
    if (type == Type::module) return digest_module_items(in, digest);
    StreamState state(digest, settings);
    rdb::read_stream_state(in, encoding, state);
  }

  Type type;
  const DigestSettings& settings;
  Digest digest;
  std::uint64_t entry = 0;
};

}  // namespace

void Digest::add(const Digest& piece) {
  length += piece.length;
  elements = piece.list_factor == 0 ? elements + piece.elements
                                    : times_plus(elements, piece.list_factor, piece.elements);
  position += piece.position;
  groups += piece.groups;
}

std::uint64_t Digest::whole(Type type) const {
  return mix(static_cast<std::uint64_t>(rdb::client_type(type)), length, elements, position, groups);
}

Digest digest_of(const rdb::Record& key, const rdb::Piece& piece, const DigestSettings& settings,
                 rdb::Scratch& scratch) {
  Digester digester(key.type, settings);
  walk(key, scratch, digester, piece);
  return digester.digest;
}

}  // namespace rdbkit::convert
