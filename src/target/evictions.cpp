#include "rdbkit/target/evictions.h"

namespace rdbkit::target {

void refuse_evictions(const std::string& server, std::uint64_t count) {
  if (count == 0) return;
  fail(ErrorKind::loss,
       "{} has evicted {} keys meanwhile: raise its maxmemory, or accept that with --allow-loss", server,
       count);
}

std::uint64_t count_evictions(Client& client, bool fails_on_eviction) {
  Servers& servers = client.servers();
  servers.confirm(client.stop());
  std::uint64_t total = 0;
  for (const std::size_t master : servers.masters()) {
    std::uint64_t count = 0;
    client.retry([&] { count = servers.evictions(master, client.at(master)); });
    if (fails_on_eviction) refuse_evictions(client.at(master).name(), count);
    total += count;
  }
  return total;
}

}  // namespace rdbkit::target
