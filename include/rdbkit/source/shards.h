#pragma once

#include <functional>
#include <memory>

#include "rdbkit/base/slot.h"
#include "rdbkit/net/connection.h"

namespace rdbkit::source {

/// One replication stream of a live source: a server, whoever is the master behind sentinels, or a shard.
struct Shard {
  std::string name;
  net::LinkSettings link;
  /// Whether another server may take its place.
  bool may_fail_over = false;
  /// Where it is at present. Throws a link Error if that cannot be told.
  std::function<net::Endpoint(const Stop&)> locate;
  /// Set for a node of a cluster.
  std::shared_ptr<const SlotSet> slots{};

  /// Throws a no_resume Error if the slots of `server` are moving, or are no longer these.
  void check_slots(net::Connection& server) const;
};

/// The shards behind a URI, in the order of their slots.
[[nodiscard]] std::vector<Shard> find_shards(const net::Uri& uri, const Stop& stop,
                                             const std::function<void(const std::string&)>& warn);

/// Throws the no_resume Error for slots that have moved within a source cluster.
[[noreturn]] void fail_resharded(const SlotSet& slots);

/// The replication offset in a reply to ROLE; nullopt for an error, or a replica without its master.
[[nodiscard]] std::optional<std::uint64_t> offset_in_role(const resp::Reply& role);

}  // namespace rdbkit::source
