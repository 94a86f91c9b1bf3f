#include "rdbkit/sync/sync.h"

#include <algorithm>

#include "rdbkit/target/refusal.h"
#include "sync_attempt.h"

namespace rdbkit::sync {

void run_sync(const Settings& settings, const Callbacks& callbacks, flow::Tally& tally) {
  // Each snapshot costs the source a fork, so a job that can never catch up must not go on asking.
  constexpr int kMaxFailedSnapshots = 3;
  JobLock lock(settings.target, JobKeys(compute_job_id(settings)), callbacks.environment.stop);
  int failed_snapshot_count = 0;
  std::int64_t failovers = 0;
  for (bool replaces_snapshot = false;;) {
    std::unique_ptr<SyncAttempt> attempt;
    try {
      attempt = std::make_unique<SyncAttempt>(settings, callbacks, lock, tally);
      return attempt->run(replaces_snapshot);
    } catch (const target::Replaced&) {
      // While the stream is followed, this is taken care of without a new run.
      if (attempt && attempt->has_caught_up()) failovers = 0;
      if (++failovers == settings.target.uri.link.attempts) throw;
      replaces_snapshot = replaces_snapshot && !(attempt && attempt->has_streamed());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::no_resume) throw;
      failed_snapshot_count = (attempt && attempt->has_caught_up()) ? 1 : failed_snapshot_count + 1;
      const bool may_start_over =
          settings.starts_over && !replaces_snapshot && !(attempt && attempt->has_begun());
      if (failed_snapshot_count > kMaxFailedSnapshots)
        throw error.with_advice(fmt::format("; {} new snapshots have not helped", kMaxFailedSnapshots));
      if (!settings.mirrors && !may_start_over) {
        throw error.with_advice(
            "; --mirror loads a new snapshot and removes the keys that it lacks, which may remain otherwise");
      }
      settings.target.warn(fmt::format("{}; taking a new snapshot", error.what()));
      replaces_snapshot = true;
    }
    attempt.reset();
    callbacks.environment.stop.sleep(settings.source.link.retry_interval *
                                     std::max(failed_snapshot_count - 1, 0) * 2);
  }
}

}  // namespace rdbkit::sync
