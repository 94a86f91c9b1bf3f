#include "loop_detector.h"

#include <algorithm>

#include "rdbkit/net/info.h"
#include "state/job_keys.h"
#include "state/job_registry.h"

namespace rdbkit::sync {

std::set<std::string> query_replication_ids(target::Client& client) {
  std::set<std::string> ids;
  for (const std::size_t master : client.servers().masters()) {
    if (client.servers().first_info(master).empty()) continue;
    const resp::Reply info = client.call(master, {"INFO", "replication"});
    if (const std::string_view id = net::info_field(info.text, "master_replid"); !id.empty()) ids.emplace(id);
  }
  return ids;
}

LoopDetector::LoopDetector(std::string_view source_registry, const std::string& job_uid,
                           target::Client& client) {
  if (source_registry.empty()) return;
  std::set<std::string> own_ids = query_replication_ids(client);
  own_ids.insert(job_uid);
  for (RegisteredJob& job : decode_registry(source_registry)) {
    if (job.is_finished) continue;
    job.upstream_ids.insert(job.uid);
    upstream_ids_.insert_range(job.upstream_ids);
    if (std::ranges::none_of(job.upstream_ids, [&](const std::string& id) { return own_ids.contains(id); }))
      continue;
    scopes_.emplace_back(job.rules);
    key_prefixes_.push_back(JobKeys(job.id).prefix());
  }
}

void LoopDetector::check_key(KeyName source) {
  if (std::ranges::any_of(scopes_, [&](filter::KeyScope& scope) { return scope.covers_target_key(source); }))
    fail_loop();
}

bool LoopDetector::is_returned_transaction(source::CommandLog& log, const source::StreamPosition& position,
                                           const Stop& stop) const {
  source::CommandReader in(log.get_bytes(), position);
  do {
    while (!in.next(std::chrono::milliseconds(20))) stop.check();
    // Each transaction of a job ends by storing its checkpoint.
    const auto is_prefix = [&](const std::string& prefix) {
      return in.current().command.view(1).starts_with(prefix);
    };
    if (in.current().info->name == "set" && std::ranges::any_of(key_prefixes_, is_prefix)) return true;
  } while (in.is_in_transaction());
  return false;
}

void LoopDetector::fail_loop() {
  fail(ErrorKind::refused,
       "another job copies the same keys from this job's target to its source, so their writes would loop; "
       "finish that "
       "job first, or give the two jobs disjoint filters");
}

}  // namespace rdbkit::sync
