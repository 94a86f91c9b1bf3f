#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "rdbkit/base/slot.h"
#include "rdbkit/rdb/dialect.h"
#include "rdbkit/source/stream_position.h"

namespace rdbkit::sync {

/// How far one shard's stream has been applied. It is stored on the target, and commits with the data. A
/// shard keeps the id that it got at the snapshot, which is part of the key's name.
struct Checkpoint {
  enum class Phase : std::uint8_t {
    loading,
    streaming,
    /// Some TTLs may be exact again.
    finishing,
    /// The target lacks something that the stream will not bring again.
    broken,
  };

  /// The copy of the job that wrote it; a later copy has a higher number. `sequence` rises with each write.
  std::uint64_t run = 0;
  std::uint64_t sequence = 0;
  Phase phase = Phase::loading;
  /// Of the filters and renames.
  std::string rules_hash;
  std::uint64_t shard_count = 1;
  /// Empty unless the source is a cluster.
  SlotSet slots;
  source::StreamPosition position;
  /// A time before the source ran any command after that position; 0 if none is known.
  std::int64_t ran_after_ms = 0;
  /// The RDB version of the snapshot; 0 if there was none.
  std::uint64_t source_version = 0;
  bool has_ttls = false;
  bool has_field_ttls = false;
  bool target_was_empty = false;
  /// The source's databases that have had keys, in the order of their first key.
  std::vector<std::uint64_t> source_dbs;
  /// In a cluster, one slot of each master, which holds a copy of the checkpoint.
  std::vector<std::uint16_t> copy_slots;
  /// Of the stream, in all runs.
  rdb::LossCounts losses;

  /// How much of the stream before `position` commits together with this checkpoint, and the database at its
  /// start. The replies to those commands may never be read.
  std::uint64_t unanswered_bytes = 0;
  std::uint64_t unanswered_db = 0;
  /// How many failed commands the target had counted before, and which server processes counted them.
  std::uint64_t target_failures = 0;
  std::string target_identity;

  /// The encoded dirty keys of a checkpoint of version 1 or 2. `encode` omits them: see state_migration.h.
  std::vector<std::string> inline_dirty_keys;

  [[nodiscard]] std::string encode() const;
  /// Reads versions 1 to 3. Throws a no_resume Error for anything else.
  [[nodiscard]] static Checkpoint decode(std::string_view stored);
};

}  // namespace rdbkit::sync
