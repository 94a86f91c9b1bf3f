#pragma once

#include <atomic>

#include "rdbkit/base/limits.h"
#include "rdbkit/convert/target.h"
#include "rdbkit/target/client.h"

namespace rdbkit::target {

/// What a target can be sent. It starts from what the target says, and whoever meets a refusal that has a
/// way around it withdraws the ability for all threads.
struct Abilities {
  /// Servers allow no lower `proto-max-bulk-len`.
  static constexpr std::uint64_t kLeastBulkBytes = limits::kMiB;

  /// Asks every master, and writes nothing.
  explicit Abilities(Client& client);

  /// Whom values are converted for.
  [[nodiscard]] convert::Target conversion(const Settings& settings) const {
    return {.dialect = dialect, .allow_loss = settings.allow_loss, .now_ms = settings.now_ms + clock_lead_ms};
  }
  /// The largest value that goes in one command.
  [[nodiscard]] std::uint64_t max_payload_bytes() const {
    return std::min(max_argument_bytes.load(), limits::kMaxRestoreBytes);
  }

  /// UNLINK frees a big value in the background.
  [[nodiscard]] std::string_view remove_verb() const {
    return dialect.release >= std::pair(4, 0) ? "UNLINK" : "DEL";
  }

  rdb::Dialect dialect;
  /// How far the target's clock is ahead of this host's.
  std::int64_t clock_lead_ms = 0;
  bool has_transactions = true;
  /// Whether the limits are the server's own word, and not the defaults.
  bool knows_limits = true;
  std::uint64_t max_string_bytes = UINT64_MAX;
  std::atomic<std::uint64_t> max_argument_bytes = UINT64_MAX;
  std::atomic<bool> has_restore = true;
  std::atomic<bool> has_restore_options = true;
  std::atomic<bool> has_set = true;
  std::atomic<bool> has_mset = true;
  std::atomic<bool> has_pexpiretime = true;

 private:
  void ask(net::Connection& server, std::string_view info, const Settings& settings);

  bool has_modules_ = true;
};

/// What a server answers when `words` are queued in a transaction, which is then discarded. That shows
/// whether it knows the command and lets us run it. Requires `Abilities::has_transactions`.
[[nodiscard]] resp::Reply try_out(net::Connection& server, net::Connection::Words words);

}  // namespace rdbkit::target
