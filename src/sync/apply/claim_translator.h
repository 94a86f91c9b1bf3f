#pragma once

#include <map>
#include <string>

#include "rdbkit/command/plan.h"
#include "rdbkit/rdb/stream.h"
#include "shard_context.h"

namespace rdbkit::sync {

/// From Redis 7.0 on, XCLAIM of a deleted stream entry removes it from the pending list. Before, it changes
/// the entry's owner. Between two such servers, this class finds those commands.
class ClaimTranslator {
 public:
  enum class Result : std::uint8_t { send, resync, applied };

  /// `shard` must outlive it.
  explicit ClaimTranslator(const ShardContext& shard);

  [[nodiscard]] bool is_needed() const { return is_source_new_ != is_target_new_; }
  /// For an XCLAIM that ends at `offset`. Without a live source, it may commit the open batch, and add
  /// commands with the source's effect.
  [[nodiscard]] Result translate(const command::Plan& plan, std::uint64_t offset);

 private:
  [[nodiscard]] bool is_first_delivery(const resp::Command& command, KeyName stream);
  void reassign_entry(const resp::Command& command, KeyName stream, std::uint64_t offset);

  const ShardContext& shard_;
  bool is_target_new_;
  bool is_source_new_;
  /// By stream and group.
  std::map<std::pair<std::string, std::string>, rdb::StreamId> max_delivered_ids_;
};

}  // namespace rdbkit::sync
