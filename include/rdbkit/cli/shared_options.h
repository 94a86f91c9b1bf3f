#pragma once

#include <cstdint>

#include "rdbkit/cli/command_line.h"
#include "rdbkit/cli/conf.h"
#include "rdbkit/filter/key_filter.h"
#include "rdbkit/flow/output.h"
#include "rdbkit/rdb/dialect.h"

/// The options that mean the same in every tool, and the checked settings that they become.
/// The functions throw a usage Error that names the option.
namespace rdbkit::cli {

[[nodiscard]] OptionGroup filter_options();
[[nodiscard]] filter::Rules filter_rules(const Arguments& arguments, std::int64_t now_ms);
[[nodiscard]] std::uint64_t parse_db(std::string_view option, std::string_view text);

/// What `--on-duplicate` says.
[[nodiscard]] flow::OnDuplicate duplicate_policy(const Arguments& arguments);

[[nodiscard]] OptionGroup conversion_options();
/// What `--for` names.
[[nodiscard]] std::optional<rdb::TargetChoice> server_choice(const Arguments& arguments);
/// The same, or else what `dump_rdb_version` says.
[[nodiscard]] rdb::TargetChoice target_choice(const Arguments& arguments, const Conf& conf);

}  // namespace rdbkit::cli
