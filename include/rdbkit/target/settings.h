#pragma once

#include <functional>
#include <optional>
#include <string>

#include "rdbkit/flow/output.h"
#include "rdbkit/metrics/board.h"
#include "rdbkit/net/connection.h"
#include "rdbkit/rdb/dialect.h"

namespace rdbkit::target {

/// What to do about a key or a library that the target has already.
enum class OnExisting : std::uint8_t { fail, skip, replace };

/// How the user wants a target written.
struct Settings {
  /// Its rate limits hold for what is written.
  net::Uri uri;
  OnExisting on_existing_key = OnExisting::fail;
  OnExisting on_existing_library = OnExisting::fail;
  /// For libraries of one name in the source.
  flow::OnDuplicate on_duplicate = flow::OnDuplicate::fail;
  bool allow_loss = false;
  /// Whether a load succeeds despite evictions if all of its own keys are present afterwards.
  bool tolerates_other_evictions = false;
  /// Whether the job compares the target with its source at the end.
  bool is_verified = false;
  /// The target's RESTORE takes no options.
  bool is_legacy = false;
  bool keeps_modules = false;
  /// Whether deadlines are put off, so that a key that is due is written too.
  bool loads_due_keys = false;
  /// In place of what the target says of itself.
  std::optional<rdb::Dialect> dialect{};
  /// Used if the target's own is newer.
  std::optional<rdb::Dialect> newest_dialect{};
  /// Elements in one command, where a value is rebuilt.
  std::size_t batch_size = 128;
  std::int64_t now_ms = 0;
  /// Called for each new connection.
  std::function<void(net::Connection&)> greet{};
  /// Tells the user something at once. Called from any thread.
  std::function<void(const std::string&)> warn = [](const std::string& /*text*/) {};
  /// Where the traffic is counted, if anywhere.
  metrics::Board* board = nullptr;
};

}  // namespace rdbkit::target
