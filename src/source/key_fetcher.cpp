#include "key_fetcher.h"

#include "rdbkit/base/clock.h"
#include "rdbkit/base/crc64.h"
#include "rdbkit/base/slot.h"
#include "rdbkit/net/probes.h"
#include "rdbkit/rdb/primitives.h"
#include "rdbkit/rdb/writer.h"

namespace rdbkit::source {

using resp::Reply;

KeyFetcher::KeyFetcher(net::Connection& server, std::string_view some_key, Transactions transactions,
                       std::int64_t clock_lead_ms)
    : server_(server),
      clock_lead_ms_(clock_lead_ms),
      has_deadlines_(server.call({"PEXPIRETIME", some_key}).kind == Reply::Kind::integer),
      has_time_(!has_deadlines_ && server.call({"TIME"}).kind == Reply::Kind::array) {
  if (transactions != Transactions::own) return;
  has_transactions_ = runs_transaction({some_key});
  // These lie in two slots, which a cluster refuses, also behind a proxy.
  joins_slots_ =
      has_transactions_ && runs_transaction({some_key, slot_of(some_key) == slot_of("a") ? "b" : "a"});
}

bool KeyFetcher::runs_transaction(std::initializer_list<std::string_view> keys) {
  if (server_.call({"MULTI"}).is_error()) return false;
  // Before Redis 8, a server above its maxmemory queues not even a read.
  for (const std::string_view key : keys) server_.call({has_deadlines_ ? "PEXPIRETIME" : "PTTL", key});
  return server_.call({"EXEC"}).first_error() == nullptr;
}

// MULTI and EXEC cost a server as much as a small key does. Others wait for as long as a transaction runs.
std::size_t KeyFetcher::keys_per_transaction() const { return joins_slots_ ? 64 : 1; }

void KeyFetcher::check(const Reply& reply, std::string_view command, std::string_view key) const {
  if (reply.is_error("OOM"))
    fail(ErrorKind::link, "{} is above its maxmemory, and refuses transactions", server_.name());
  if (reply.is_error()) server_.fail_reply(fmt::format("{} of \"{}\"", command, printable_key(key)), reply);
}

void KeyFetcher::request_deadline(std::string_view key) {
  if (has_time_) server_.send({"TIME"});
  server_.send({has_deadlines_ ? "PEXPIRETIME" : "PTTL", key});
}

std::optional<std::int64_t> KeyFetcher::read_deadline(std::string_view key) {
  std::int64_t now_ms = 0;
  if (has_time_) {
    const Reply time = server_.receive();
    check(time, "TIME", key);
    now_ms = net::parse_time_ms(time).value_or(0);
  } else if (!has_deadlines_) {
    now_ms = unix_time_ms() + clock_lead_ms_;
  }
  const Reply reply = server_.receive();
  check(reply, "the TTL", key);
  if (reply.number == -2) return std::nullopt;
  return reply.number < 0 ? -1 : now_ms + reply.number;
}

std::optional<std::int64_t> KeyFetcher::deadline(std::string_view key) {
  request_deadline(key);
  return read_deadline(key);
}

void KeyFetcher::request(std::span<const std::string> keys) {
  while (!keys.empty()) {
    const auto together = keys.first(std::min(keys.size(), keys_per_transaction()));
    if (has_transactions_) server_.send({"MULTI"});
    for (const std::string& key : together) request_key(key);
    if (has_transactions_) server_.send({"EXEC"});
    keys = keys.subspan(together.size());
  }
}

void KeyFetcher::copy(std::span<const std::string> keys, int version, Buffer& out) {
  while (!keys.empty()) {
    const auto together = keys.first(std::min(keys.size(), keys_per_transaction()));
    if (has_transactions_) read_queued(together);
    for (const std::string& key : together) copy_key(key, version, out);
    keys = keys.subspan(together.size());
  }
}

// The replies to a transaction, up to its first result.
void KeyFetcher::read_queued(std::span<const std::string> keys) {
  const auto pass = [&](const std::string& key) {
    if (const auto reply = resp::skip_reply(server_); !reply) check(reply.error(), "DUMP", key);
  };
  pass(keys.front());
  for (const std::string& key : keys) {
    for (std::size_t left = commands_per_key(); left > 0; --left) pass(key);
  }
  check(resp::read_reply_header(server_), "DUMP", keys.front());
}

void KeyFetcher::request_key(std::string_view key) {
  request_deadline(key);
  server_.send({"DUMP", key});
}

void KeyFetcher::copy_key(std::string_view key, int version, Buffer& out) {
  const std::optional<std::int64_t> deadline_ms = read_deadline(key);
  const Reply payload = resp::read_reply_header(server_);
  check(payload, "DUMP", key);
  if (payload.kind == Reply::Kind::nil) return;
  const auto size = static_cast<std::uint64_t>(payload.number);
  if (payload.kind != Reply::Kind::bulk || size <= kPayloadFooterBytes) server_.fail_reply("DUMP", payload);
  if (deadline_ms) {
    if (*deadline_ms >= 0) rdb::write_expiry(out, *deadline_ms);
    copy_payload(key, size - kPayloadFooterBytes, version, out);
  } else {
    // It was made between two commands that were no transaction: as any new key, it may be missed.
    server_.skip(size);
  }
  resp::read_bulk_end(server_);
}

// A payload is a record without its key, which belongs after the metadata and the type.
void KeyFetcher::copy_payload(std::string_view key, std::uint64_t size, int version, Buffer& out) {
  const std::size_t start_size = std::min<std::uint64_t>(size, limits::kLongStringBytes);
  const PaddedView start(server_.take(start_size), start_size);
  Buffer unused;
  io::RangeCursor in(io::ByteRange(start), unused);
  if (in.byte() == rdb::opcode::kMetadataOrSlotImport) {
    rdb::skip_key_metadata(in);
    in.skip(1);
  }
  out.append(start.substr(0, in.offset()));
  rdb::write_string(out, key);
  out.append(start.substr(in.offset()));

  std::uint64_t checksum = crc64(0, start);
  server_.stream(size - start_size, [&](PaddedView chunk) {
    checksum = crc64(checksum, chunk);
    out.append(chunk);
  });
  const char* const footer = server_.take(kPayloadFooterBytes);
  const auto stated = load_le<std::uint64_t>(footer + 2);
  payload_version_ = load_le<std::uint16_t>(footer);
  if (payload_version_ > version || (stated != 0 && stated != crc64(checksum, {footer, 2}))) {
    throw Error(ErrorKind::corrupt, "the payload of DUMP has a wrong checksum or an unexpected version",
                {.key = key});
  }
}

}  // namespace rdbkit::source
