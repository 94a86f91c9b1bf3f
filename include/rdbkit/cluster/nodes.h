#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "rdbkit/base/slot.h"
#include "rdbkit/net/uri.h"

namespace rdbkit::cluster {

/// One line of `nodes.conf` or of CLUSTER NODES.
struct Node {
  std::string id;
  /// The host is empty for a node that has met no other.
  net::Endpoint address;
  std::string hostname;
  bool is_myself = false;
  bool is_master = false;
  /// Flagged `fail`, `fail?`, `noaddr` or `handshake`.
  bool is_unusable = false;
  std::string master_id;
  std::uint64_t epoch = 0;
  SlotSet slots;
  /// Being migrated from it or to it. A node tells only its own.
  SlotSet moving_slots;
};

/// Throws a config Error that begins with `name` and the line.
[[nodiscard]] std::vector<Node> parse_nodes(std::string_view text, std::string_view name);

/// One part of the key space.
struct Shard {
  std::string name;
  SlotSet slots;
};

/// The usable masters, named by their ids. Throws a config Error unless each slot has exactly one.
[[nodiscard]] std::vector<Shard> shards_of(const std::vector<Node>& nodes, std::string_view name);
/// The ranges that `redis-cli --cluster create` would make, named `slots-00000-05460` and so on.
[[nodiscard]] std::vector<Shard> equal_shards(unsigned count);

}  // namespace rdbkit::cluster
