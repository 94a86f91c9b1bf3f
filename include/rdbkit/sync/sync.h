#pragma once

#include <functional>
#include <set>

#include "rdbkit/flow/passes.h"
#include "rdbkit/source/input.h"
#include "rdbkit/sync/settings.h"

/// Keeps a target equal to a live source: a snapshot, then the command stream, then a cutover.
namespace rdbkit::sync {

struct Status {
  std::string_view phase;
  /// That the target has confirmed in this run, or that were filtered.
  std::uint64_t commands = 0;
  /// From the source's own offset to the one that the target has confirmed.
  std::uint64_t lag_bytes = 0;
  /// How long ago the target was last known to be as the source was.
  std::int64_t lag_ms = 0;
};

/// What a comparison after the finish must know. Its functions are valid during `on_finished`.
struct Result {
  /// Whether the target holds nothing that the job covers but did not write, apart from the pre-existing
  /// keys.
  bool is_whole_target = false;
  /// Whether another job covers some of the job's keys, and so may have overwritten them.
  bool shares_keys = false;
  std::function<bool(std::uint64_t db, std::string_view key)> is_preexisting_key;
  std::function<bool(const std::string& name)> is_preexisting_library;
  /// When the job's first run began.
  std::int64_t started_at_ms = 0;
};

/// The program around a sync. All functions are called on the thread that runs the job.
struct Callbacks {
  source::Environment environment;
  flow::Drive drive;
  /// These two are called several times a second while the stream is applied.
  std::function<bool()> is_finish_requested;
  std::function<void(const Status&)> on_status;
  /// Told of the snapshot's keys, and then of its libraries, that the target had and keeps. They may throw.
  std::function<void(std::uint64_t db, std::string_view key)> on_existing_key;
  std::function<void(std::uint64_t key_count, const std::set<std::string>& libraries)> report_existing;
  std::function<void(const std::string&)> log;
  std::function<void(const Result&)> on_finished;
};

/// 16 hexadecimal digits that identify the filters and renames, and any `other_inputs`. They are the same in
/// every release.
[[nodiscard]] std::string hash_rules(const filter::Rules& rules, const std::string& other_inputs);

/// Starts or resumes the job, and returns once it has finished. After any Error it can be resumed, unless
/// that is of the kind no_resume. `tally` is kept up to date.
void run_sync(const Settings& settings, const Callbacks& callbacks, flow::Tally& tally);

}  // namespace rdbkit::sync
