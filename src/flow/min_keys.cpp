#include "rdbkit/flow/min_keys.h"

#include <fmt/format.h>

#include <vector>

#include "rdbkit/base/error.h"

namespace rdbkit::flow {

void check_min_keys(std::uint64_t written_count, std::optional<std::uint64_t> min_keys, const Tally& tally) {
  const bool is_source_empty = tally.keys_read == 0 && tally.commands_filtered == 0;
  if (written_count >= min_keys.value_or(is_source_empty ? 0 : 1)) return;

  std::vector<std::string> causes;
  const auto add_cause = [&](std::uint64_t count, std::string_view text) {
    if (count > 0) causes.push_back(fmt::format("{} {}", count, text));
  };
  add_cause(tally.keys[Fate::expired], "keys have expired");
  add_cause(tally.keys[Fate::skipped], "keys are empty, duplicates or losses");
  add_cause(tally.keys[Fate::filtered], "keys do not match the filters");
  add_cause(tally.commands_filtered, "commands do not match the filters");
  std::string cause = fmt::to_string(fmt::join(causes, ", "));
  if (tally.keys[Fate::filtered] + tally.commands_filtered > 0)
    cause += " (-k takes a regular expression for the whole name, such as 'user:.*')";
  if (!min_keys)
    fail(ErrorKind::too_few_keys, "no key would be written: {}; --min-keys 0 accepts that", cause);
  fail(ErrorKind::too_few_keys, "there are only {} keys, and --min-keys asks for {}{}{}", written_count,
       *min_keys, cause.empty() ? "" : ": ", cause);
}

}  // namespace rdbkit::flow
