#include <array>

#include "comparison.h"
#include "rdbkit/base/text.h"
#include "rdbkit/cli/shared_options.h"
#include "rdbkit/cli/tools.h"
#include "source_options.h"

namespace rdbkit::cli {
namespace {

using Takes = Option::Takes;

Usage usage() {
  static constexpr auto kOptions = std::to_array<Option>({
      {"subset", 0, Takes::nothing, "", "ignore the keys and libraries that only B has", true},
      {"ttl-tolerance", 0, Takes::value, "TIME",
       "how far deadlines may be apart: seconds, or with ms, s, m or h; default: 1s", true},
      {"format", 'f', Takes::value, "text|jsonl", "how differences are listed; default: text", true},
      {"out", 'o', Takes::value, "FILE", "default: stdout", true},
  });
  return {.tool = "rvt",
          .summary = "compare two Redis or Valkey dumps, servers or clusters",
          .synopsis = "rvt A B [OPTIONS]",
          .groups = {{"Options", kOptions}, filter_options(), source_options(), session_options()},
          .epilogue =
              "A and B are dumps, folders of them, servers' URIs, or - for stdin. Filters apply to both, "
              "renames to A.\n"
              "\nExamples:\n"
              "  rvt dump.rdb redis://new:6379\n"
              "  rvt redis://old:6379 redis://cluster:7000 -k 'user:.*' -f jsonl\n",
          .operand_count = 2,
          .exit_statuses = "0 equal, 1 different, 2 trouble",
          .failure_status = 2};
}

void run(Session& session) {
  const Arguments& arguments = session.arguments();
  const std::span<const std::string> names = arguments.operands();
  if (names.size() != 2)
    fail(ErrorKind::usage, "name the two sides to compare first, as in rvt A B -k REGEX");
  const bool as_json = arguments.choice("format", {"text", "jsonl", "json"}) > 0;
  const verify::Settings settings = {
      .ttl_tolerance_ms = arguments.milliseconds("ttl-tolerance").value_or(1000),
      .is_subset = arguments.has("subset")};
  const filter::Rules rules = filter_rules(arguments, session.now_ms());
  static_cast<void>(filter::make_selector(rules));
  std::vector<source::Origin> origins = origins_of(names, session);
  if (std::holds_alternative<net::Uri>(origins[1])) origins[1] = server_uri(names[1], Side::target, session);
  for (const std::string& name : names) {
    session.protect(name, "out");
    if (arguments.has("report") && name != "-") session.protect(name, "report");
  }
  const auto out = session.open_output(arguments.value("out").value_or("-"));

  Attempt::repeat(session, {}, [&](Attempt& attempt) {
    const verify::Means means = means_of(attempt, session);
    const verify::Side a = open_side(origins[0], verify::Role::a, rules, means);
    const verify::Side b = open_side(origins[1], verify::Role::b, rules, means);
    const verify::Totals totals = show_differences(a, b, settings, as_json, *out, attempt, session);
    show_totals(totals, as_json, *out);
    out->commit();
    session.tally() = totals.tally;
    if (totals.keys_in_b == 0) attempt.conclude();
    if (totals.differences.total() > 0) session.set_exit_code(1);
  });
}

}  // namespace

int run_rvt(std::span<const char* const> words) {
  Session session(usage(), words);
  return session.run([&] { run(session); });
}

}  // namespace rdbkit::cli
