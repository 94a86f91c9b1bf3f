#include "attempt_context.h"

#include "apply/applier.h"
#include "rdbkit/net/locate.h"
#include "state/state_migration.h"

namespace rdbkit::sync {

void AttemptContext::store_checkpoints(std::span<Checkpoint> checkpoints) const {
  for (std::size_t shard = 0; shard < checkpoints.size(); ++shard) {
    net::retry(settings().target.uri.link, job.environment.stop, [&] {
      store_checkpoint(*make_applier(destination, job.state.lock(), shard), checkpoints[shard],
                       job.environment.spool);
    });
  }
}

void AttemptContext::erase_checkpoints(std::size_t shard_count) const {
  for (std::size_t shard = shard_count; shard-- > 0;)
    make_applier(destination, job.state.lock(), shard)->erase();
  job.state.erase_members(client());
  erase_version_1_lists(job.state.keys(), client());
}

}  // namespace rdbkit::sync
