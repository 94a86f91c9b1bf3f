#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>

#include "rdbkit/command/command_chunker.h"
#include "rdbkit/command/expiry_policy.h"
#include "rdbkit/command/plan.h"
#include "rdbkit/convert/target.h"
#include "rdbkit/filter/key_scope.h"
#include "rdbkit/io/spool.h"

namespace rdbkit::command {

/// What the commands are planned for.
struct TargetCapabilities {
  /// Unset for a consumer of events, which gets the commands in their original form.
  std::optional<convert::Target> server{};
  bool is_cluster = false;
  std::uint64_t max_argument_bytes = UINT64_MAX;
  /// Commands that the server has rejected as unknown or malformed, in lower case.
  std::set<std::string, std::less<>> rejected_commands{};
};

/// What a plan depends on, apart from the command and the target.
struct PlanContext {
  /// Whether a live source can deliver a key again.
  bool can_resync = false;
  ExpiryPolicy expiry{};
  /// Whether any hash may have field TTLs.
  bool has_field_ttls = true;
  /// Whether the target lacks values that the user has allowed to be lost.
  bool has_lost_keys = false;
  /// When the source ran the command, for a relative TTL.
  std::function<std::int64_t()> get_execution_time_ms{};
  /// The keys of a command that the table lacks; nullopt if they cannot be determined, or are not needed.
  std::function<std::optional<KeyIndexes>(const resp::Command&)> find_unknown_keys{};
};

class CommandRewriter;

/// Turns each command of a source into a Plan. The result depends only on the command, the scope, the
/// target's capabilities and the context; the planner talks to no server. For one thread.
class CommandPlanner {
 public:
  /// `spool` holds converted payloads that are too large for memory, and must outlive the planner.
  CommandPlanner(filter::KeyScope scope, TargetCapabilities target, PlanContext context, io::Spool& spool);
  ~CommandPlanner();

  [[nodiscard]] filter::KeyScope& scope() { return scope_; }
  [[nodiscard]] TargetCapabilities& target() { return target_; }
  [[nodiscard]] PlanContext& context() { return context_; }

  /// The result is valid until the next call, and while `source` is. Throws a loss Error for what the target
  /// cannot hold, unless that is allowed.
  [[nodiscard]] const Plan& plan(const SourceCommand& source);
  /// Only the keys that the command names.
  [[nodiscard]] std::span<const KeyAccess> list_keys(const SourceCommand& source);

 private:
  void collect_keys(const SourceCommand& source);
  void plan_message(const SourceCommand& source);
  void plan_whole_db(const SourceCommand& source);
  void plan_keys(const SourceCommand& source);
  [[nodiscard]] bool apply_content_filters(const SourceCommand& source);
  [[nodiscard]] bool apply_name_filters(const SourceCommand& source);
  void add_renamed_command(const SourceCommand& source);
  void add_covered_items(const SourceCommand& source);
  void add_deletions(bool only_first_key);
  void split_by_slot();
  void check_argument_sizes();

  filter::KeyScope scope_;
  TargetCapabilities target_;
  PlanContext context_;
  Plan plan_;
  KeyIndexes key_indexes_;
  Arena arena_;
  std::unique_ptr<CommandRewriter> rewriter_;
};

/// The error for a plan that is `fail`, or `resync` where there is no live source.
[[noreturn]] void fail_plan(const Plan& plan);

/// `error` with the command's name, database and first key.
[[nodiscard]] Error locate_error(const Error& error, const SourceCommand& source, Place place = {});

}  // namespace rdbkit::command
