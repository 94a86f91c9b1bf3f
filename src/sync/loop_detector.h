#pragma once

#include <set>
#include <string>
#include <vector>

#include "rdbkit/filter/key_scope.h"
#include "rdbkit/source/command_log.h"
#include "rdbkit/target/client.h"

namespace rdbkit::sync {

/// Finds the jobs that carry this job's writes back to its source, from the registry that they keep there.
class LoopDetector {
 public:
  /// `source_registry` is that registry's value. `job_uid` and the target's masters identify this job's
  /// writes.
  LoopDetector(std::string_view source_registry, const std::string& job_uid, target::Client& client);

  [[nodiscard]] bool has_loop() const { return !scopes_.empty(); }
  /// What this job forwards, beyond its source's own writes.
  [[nodiscard]] const std::set<std::string>& get_upstream_ids() const { return upstream_ids_; }

  /// For a write outside a transaction, which the other job could not recognise. Throws an Error if it covers
  /// the key.
  void check_key(KeyName source);
  /// Whether the transaction that begins at `position` is one of those jobs'. It waits for its end.
  [[nodiscard]] bool is_returned_transaction(source::CommandLog& log, const source::StreamPosition& position,
                                             const Stop& stop) const;
  [[noreturn]] static void fail_loop();

 private:
  std::vector<filter::KeyScope> scopes_;
  std::vector<std::string> key_prefixes_;
  std::set<std::string> upstream_ids_;
};

/// The replication ids of the target's masters, as far as they tell.
[[nodiscard]] std::set<std::string> query_replication_ids(target::Client& client);

}  // namespace rdbkit::sync
