#include "same_value.h"

#include "rdbkit/convert/digest.h"
#include "rdbkit/net/probes.h"
#include "rdbkit/target/evictions.h"

namespace rdbkit::target {
namespace {

// Returns the digest that `value` has once it is written for `target`, with its field TTLs.
std::uint64_t compute_digest(const rdb::Record& value, const convert::Target& target, bool ignores_consumers,
                             rdb::Scratch& scratch) {
  using FieldFate = convert::Target::FieldFate;
  convert::Digest fields;
  const auto add_field = [&](const convert::ExpiringField& field) {
    constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
    const std::int64_t expire_at_ms = target.field_deadline(field.expire_at_ms);
    const FieldFate fate = target.fate_of_field(expire_at_ms);
    if (fate == FieldFate::dropped) return;
    ++fields.length;
    fields.elements +=
        field.content ^
        (fate == FieldFate::kept ? static_cast<std::uint64_t>(expire_at_ms) * kOddMultiplier : 0);
  };
  convert::Digest digest = convert::digest_of(
      value, {}, {.on_expiring_field = add_field, .ignores_consumers = ignores_consumers}, scratch);
  digest.add(fields);
  return digest.whole(value.type);
}

}  // namespace

bool is_same_value(const rdb::Record& key, io::Cursor& in, std::uint64_t size, KeyCommands& commands,
                   io::Spool& spool) {
  Buffer held;
  const auto file = size > limits::kBigValueBytes ? spool.create(io::Spool::Use::lasting) : nullptr;
  in.stream(size, [&](PaddedView chunk) { file ? file->append(chunk) : held.append(chunk); });
  resp::read_bulk_end(in);
  const rdb::Record theirs =
      rdb::record_of_payload(file ? io::ByteRange(*file, 0, size) : io::ByteRange(held.view()));

  convert::Target target = commands.target();
  // Fields that the server may have expired before the DUMP are left out on both sides.
  if (target.dialect.has_field_ttls()) target.now_ms = commands.get_server_time_ms() + 1000;
  // A target without XNACK gets an additional consumer for the NACKed entries.
  const bool adds_consumer =
      key.type == rdb::Type::stream &&
      convert::plan_value(key, target, commands.scratch()).losses[rdb::Loss::nacked_entry] > 0;
  const std::uint64_t expected = compute_digest(key, target, adds_consumer, commands.scratch());
  target.map_field_deadline = nullptr;
  return compute_digest(theirs, target, adds_consumer, commands.scratch()) == expected;
}

resp::Reply compare_expiry(const rdb::Record& key, const Unit& unit, net::Connection& server,
                           const KeyCommands& commands) {
  resp::Reply replies;
  while (replies.items.size() < unit.replies) replies.items.push_back(server.receive());
  if (const resp::Reply* error = replies.first_error()) return resp::Reply::error(error->text);
  const std::int64_t number = replies[unit.replies - (unit.reads_clock ? 2 : 1)].number;
  if (number == -2) return {};

  const std::int64_t expected_ms = commands.deadline_of(key);
  bool is_same = expected_ms == 0 && number < 0;
  if (expected_ms != 0 && number >= 0) {
    // PTTL counts from an instant between the two TIME replies; PEXPIRETIME counts from 0.
    const std::int64_t min_origin_ms = unit.reads_clock ? net::parse_time_ms(replies[0]).value_or(0) : 0;
    const std::int64_t max_origin_ms =
        unit.reads_clock ? net::parse_time_ms(replies.items.back()).value_or(0) : 0;
    const std::int64_t tolerance_ms = commands.uses_relative_ttls() ? kDeadlineToleranceMs : 0;
    const std::int64_t origin_ms = expected_ms - number;
    is_same = origin_ms >= min_origin_ms - tolerance_ms && origin_ms <= max_origin_ms + tolerance_ms;
  }
  return {.kind = resp::Reply::Kind::integer, .text = {}, .number = is_same ? 1 : 0, .items = {}};
}

}  // namespace rdbkit::target
