#pragma once

#include <memory>

#include "rdbkit/command/command_planner.h"
#include "rdbkit/flow/output.h"
#include "rdbkit/flow/passes.h"

namespace rdbkit::command {

/// Finds the source keys of an AOF, in its base and its commands, that the renames give one name. `source`
/// has no selector. With the policy `fail` it throws a duplicate Error that ends with `advice`. Otherwise
/// the key that the AOF names first, or last, wins; the others are removed from the planner's scope, and
/// their number is returned.
std::uint64_t resolve_name_collisions(const flow::Passes& source, CommandPlanner& planner,
                                      flow::OnDuplicate policy, std::string_view advice, io::Spool& spool);

/// The duplicate Error for two such keys.
[[noreturn]] void fail_name_collision(KeyName first, KeyName second, KeyName target, std::string_view advice);

}  // namespace rdbkit::command
