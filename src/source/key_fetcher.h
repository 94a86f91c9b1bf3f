#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "rdbkit/net/connection.h"
#include "rdbkit/rdb/record.h"

namespace rdbkit::source {

using rdb::kPayloadFooterBytes;

/// Reads one key's deadline and payload at a time, with whatever commands the server allows.
class KeyFetcher {
 public:
  /// Whose business it is to read a key and its deadline at one instant.
  enum class Transactions : std::uint8_t { own, callers };

  /// Tries out the optional commands, on a key of the server's own. `clock_lead_ms` is how far the server's
  /// clock is ahead of this host's; it is used if the server refuses both PEXPIRETIME and TIME.
  KeyFetcher(net::Connection& server, std::string_view some_key,
             Transactions transactions = Transactions::own, std::int64_t clock_lead_ms = 0);

  [[nodiscard]] bool has_transactions() const { return has_transactions_; }
  /// The RDB version of the last payload.
  [[nodiscard]] int get_payload_version() const { return payload_version_; }
  /// Without MULTI and EXEC.
  [[nodiscard]] std::size_t commands_per_key() const { return has_time_ ? 3 : 2; }

  /// Queues the commands for some keys. Any number of runs may be queued before the first `copy`.
  void request(std::span<const std::string> keys);
  /// Reads their replies, and writes each key as a record of a dump of `version`, unless it is gone.
  void copy(std::span<const std::string> keys, int version, Buffer& out);

  /// The same for one key, inside the caller's transaction.
  void request_key(std::string_view key);
  void copy_key(std::string_view key, int version, Buffer& out);

  /// The key's deadline: -1 for none, and nullopt if it is gone.
  [[nodiscard]] std::optional<std::int64_t> deadline(std::string_view key);

  /// The same in two steps, for a pipeline.
  void request_deadline(std::string_view key);
  [[nodiscard]] std::optional<std::int64_t> read_deadline(std::string_view key);

  /// Throws for an error reply, naming the key.
  void check(const resp::Reply& reply, std::string_view command, std::string_view key) const;

 private:
  [[nodiscard]] bool runs_transaction(std::initializer_list<std::string_view> keys);
  [[nodiscard]] std::size_t keys_per_transaction() const;
  void read_queued(std::span<const std::string> keys);
  void copy_payload(std::string_view key, std::uint64_t size, int version, Buffer& out);

  net::Connection& server_;
  std::int64_t clock_lead_ms_;
  int payload_version_ = 0;
  bool has_transactions_ = false;
  bool joins_slots_ = false;
  bool has_deadlines_;
  bool has_time_;
};

}  // namespace rdbkit::source
