#pragma once

#include "shard_context.h"

/// Keeps one shard's part of the job's key set the same in this process and on the target.
namespace rdbkit::sync {

/// After the committer was opened. The pre-existing keys and origins become those that the target has stored.
/// Its dirty keys are added to the present ones, since a needless copy does no harm.
void load_shard_keys(const ShardContext& shard);

/// Adds all dirty keys to the committer's state changes, or stores them at once if they are many.
void store_shard_keys(const ShardContext& shard);

/// The change that stores or removes a dirty key. `scope` has only the job's rules.
void add_dirty_key_change(filter::KeyScope& scope, KeyName source, bool is_dirty, StateChanges& changes);

}  // namespace rdbkit::sync
