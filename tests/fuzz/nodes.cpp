#include "rdbkit/cluster/nodes.h"

#include "fuzz.h"

void rdbkit::fuzz::run(PaddedView input) {
  std::size_t slots = 0;
  for (const auto& shard : shards_of(cluster::parse_nodes(input, "nodes"), "nodes"))
    slots += shard.slots.count();
  require(slots == SlotSet().size());
}
