#include "replicas.h"

#include <algorithm>

namespace rdbkit::target {

std::uint64_t wait_for_replica_offsets(Client& client, std::size_t master, std::uint64_t count,
                                       std::chrono::milliseconds timeout) {
  std::optional<std::uint64_t> master_offset;
  for (Backoff backoff(timeout);;) {
    const std::string info = client.require(master, {"INFO", "replication"}).text;
    if (!master_offset) master_offset = net::info_number(info, "master_repl_offset");
    const auto confirmed_count = static_cast<std::uint64_t>(
        std::ranges::count_if(net::replicas_in(info),
                              [&](const net::Replica& replica) { return replica.offset >= master_offset; }));
    if (confirmed_count >= count || !backoff.pause(client.stop())) return confirmed_count;
  }
}

}  // namespace rdbkit::target
