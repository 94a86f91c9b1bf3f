#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "rdbkit/filter/key_filter.h"
#include "rdbkit/target/client.h"

/// The list of the jobs that write to one target. It keeps a flush of one job from the keys of another. A job
/// also receives its source's list, like any key, and learns from it whether its own writes come back to it.
namespace rdbkit::sync {

struct RegisteredJob {
  std::string id;
  std::string uid;
  /// A finished job stays listed while a job that has run beside it is unfinished.
  bool is_finished = false;
  filter::Rules rules;
  /// The replication ids of all servers, and the uids of all jobs, whose writes it forwards.
  std::set<std::string> upstream_ids;
};

using Registry = std::vector<RegisteredJob>;

[[nodiscard]] std::string encode_registry(const Registry& jobs);
[[nodiscard]] Registry decode_registry(std::string_view stored);

/// The stored value; empty if there is none.
[[nodiscard]] std::string read_registry(target::Client& client);
/// Applies `edit` atomically, and returns the new value. `edit` may be called several times.
std::string update_registry(target::Client& client, const std::function<void(Registry&)>& edit);

}  // namespace rdbkit::sync
