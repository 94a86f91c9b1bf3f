#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "rdbkit/base/slot.h"
#include "rdbkit/flow/output.h"
#include "rdbkit/io/byte_sink.h"
#include "rdbkit/rdb/dialect.h"

namespace rdbkit::format {

struct RdbSettings {
  struct File {
    /// Must outlive the output, which does not commit it.
    io::ByteSink* sink;
    /// In a split; together the files must cover every slot.
    SlotSet slots;
  };

  enum class Mode : std::uint8_t {
    /// Nothing is filtered or converted: every byte is kept, a missing checksum included.
    copy,
    /// The first dump's aux fields are kept, but for those that tie it to a master or to a cluster's state.
    backup,
    /// As a backup, without aux fields.
    merge,
    /// As a merge, without libraries and modules' aux data.
    keys,
    /// As a backup, with each key in the file of its slot.
    split,
  };

  Mode mode = Mode::backup;
  std::vector<File> files;
  /// Must give the same version for every dump.
  rdb::TargetChoice target;
  /// In a split, the number of databases that the cluster has. If unset, it is 1 unless the output is in
  /// Valkey 9's format.
  std::optional<std::uint64_t> cluster_db_count{};
  bool allow_loss = false;
  /// For libraries and modules' aux data. Duplicate keys must not reach the output.
  flow::OnDuplicate on_duplicate = flow::OnDuplicate::fail;
  std::int64_t now_ms = 0;
  /// With fewer keys, the dumps are left without their end. See flow::check_min_keys.
  std::optional<std::uint64_t> min_keys = 0;
};

/// Writes dumps. A value that the target reads as it is stored is copied raw.
[[nodiscard]] std::unique_ptr<flow::Output> open_rdb(RdbSettings settings);

}  // namespace rdbkit::format
