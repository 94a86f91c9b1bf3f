#include "live.h"

#include <ranges>

#include "psync.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/cluster/single_shard.h"
#include "rdbkit/net/locate.h"
#include "rdbkit/net/probes.h"
#include "rdbkit/rdb/dump_reader.h"
#include "scan.h"

namespace rdbkit::source {
namespace {

// Shared by all shards: once for bytes that wait to be read, and twice for sorting in a scan.
constexpr std::size_t kMemoryBytes = 12 * limits::kMiB;

}  // namespace

LiveSource::LiveSource(const net::Uri& uri, const Environment& environment)
    : uri_(uri),
      link_(uri.link),
      environment_(environment),
      byte_rate_(link_.max_bytes_per_second),
      key_rate_(link_.max_keys_per_second) {
  link_.scans = link_.scans || environment.choice.keys || environment.choice.only_deadlines;
  if (uri.topology == net::Uri::Topology::cluster) {
    const cluster::Survey& survey = survey_.emplace(uri, environment.stop);
    for (const cluster::Survey::Member& member : survey.members()) {
      start(member.endpoint, std::make_shared<SlotSet>(member.master.slots), survey.members().size());
    }
  } else {
    sentinel_master_ = locate_sentinel_master();
    start(net::locate_server(uri, environment.stop), nullptr, 1);
  }

  for (auto [input, state] : std::views::zip(inputs_, states_)) {
    auto& pipe = static_cast<io::SpooledPipe&>(*input.arriving);
    try {
      while (!pipe.wait_for_bytes(std::chrono::milliseconds(100), rdb::kHeaderBytes)) {
        environment.on_waiting(fmt::format("waiting for {} to {}", input.name,
                                           link_.scans ? "list its keys" : "make its snapshot"));
      }
    } catch (Error& error) {
      error.locate({.source = input.name});
      throw;
    }
    input.version = rdb::version_in(pipe.peek(rdb::kHeaderBytes));
    input.server_clock = state->clock;
  }
  // Each server has forked by now, so nothing that happens later can change its snapshot.
  if (survey_ && !link_.scans) survey_->confirm();
}

void LiveSource::start(const net::Endpoint& endpoint, std::shared_ptr<const SlotSet> slots,
                       std::size_t sharers) {
  const std::size_t memory_bytes = std::max(kMemoryBytes / sharers, limits::kBatchBytes);
  ServerState* const state = states_.emplace_back(std::make_unique<ServerState>()).get();
  const auto produce = [this, endpoint, memory_bytes, state, slots](const io::SpooledPipe::Write& write,
                                                                    const Stop& stop) {
    net::Connection server(endpoint, link_, stop);
    if (!slots)
      cluster::check_single_shard(server, link_,
                                  [&](const std::string& text) { state->warnings.push_back(text); });
    state->clock = net::sample_clock(server);
    server.limit_rate(byte_rate_);
    if (!link_.scans) return download_snapshot(server, link_, write, stop);
    scan_into_dump({server, link_, key_rate_, environment_.spool, stop, memory_bytes, state->warnings,
                    environment_.choice, slots.get(), state->clock.value_or(ClockSample()).lead_ms},
                   write);
  };
  Input& input = inputs_.emplace_back();
  input.name = endpoint.name();
  input.slots = std::move(slots);
  input.arriving =
      std::make_shared<io::SpooledPipe>(produce, memory_bytes, environment_.spool, environment_.stop);
}

std::string LiveSource::locate_sentinel_master() const {
  if (uri_.topology != net::Uri::Topology::sentinel) return "";
  net::Uri master_uri = uri_;
  master_uri.link.reads_from_replica = false;
  return net::locate_server(master_uri, environment_.stop).name();
}

std::vector<std::string> LiveSource::finish() {
  if (survey_) link_.scans ? survey_->confirm() : survey_->confirm_masters();
  if (const std::string master = locate_sentinel_master(); master != sentinel_master_)
    fail(ErrorKind::link, "the sentinels replaced the master {} with {} while it was read", sentinel_master_,
         master);
  std::vector<std::string> all;
  for (const auto& state : states_) all.append_range(state->warnings);
  return all;
}

}  // namespace rdbkit::source
