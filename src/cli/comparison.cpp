#include "comparison.h"

#include <fmt/format.h>

#include "rdbkit/base/limits.h"
#include "rdbkit/format/quoter.h"

namespace rdbkit::cli {

using verify::Difference;

verify::Means means_of(Attempt& attempt, const Session& session) {
  return {attempt.environment(), attempt.drive(), session.arguments().has("base-only")};
}

verify::Totals show_differences(const verify::Side& a, const verify::Side& b, verify::Settings settings,
                                bool as_json, io::ByteSink& out, Attempt& attempt, Session& session) {
  const format::Quoter quoter = format::Quoter::for_json(format::Escape::json);
  Outlet lines(limits::kBatchBytes, [&](PaddedView bytes) { out.write(bytes); });
  settings.warn = [&](const std::string& text) { session.warn(text); };
  verify::Totals totals =
      compare(a, b, settings, attempt.spool(), attempt.stop(), [&](const Difference& difference) {
        attempt.clear_progress();
        if (!as_json) return lines.append(describe(difference) + '\n');
        lines.append(difference.kind == Difference::Kind::library
                         ? R"({"library":)"
                         : fmt::format(R"({{"db":{},"key":)", difference.db));
        quoter.write(lines, Buffer(difference.name).view());
        lines.append(fmt::format(R"(,"difference":"{}","detail":"{}"}}{})", name_of(difference.kind),
                                 difference.detail, '\n'));
      });
  attempt.clear_progress();
  lines.flush();

  session.note_comparison("keys_in_a", totals.keys_in_a);
  session.note_comparison("keys_in_b", totals.keys_in_b);
  session.note_comparison("differences", totals.differences.total());
  totals.differences.for_each(
      [&](Difference::Kind kind, std::uint64_t count) { session.note_comparison(name_of(kind), count); });
  return totals;
}

void show_totals(const verify::Totals& totals, bool as_json, io::ByteSink& out) {
  std::vector<std::string> kinds;
  totals.differences.for_each([&](Difference::Kind kind, std::uint64_t count) {
    kinds.push_back(as_json ? fmt::format(R"(,"{}":{})", name_of(kind), count)
                            : fmt::format("{} {}", name_of(kind), count));
  });
  const std::uint64_t count = totals.differences.total();
  if (as_json) {
    return out.write(fmt::format(R"({{"totals":{{"keys_in_a":{},"keys_in_b":{},"differences":{}{}}}}}{})",
                                 totals.keys_in_a, totals.keys_in_b, count, fmt::join(kinds, ""), '\n'));
  }
  const std::string verdict =
      count == 0 ? "equal"
                 : fmt::format("{} difference{} ({})", count, count == 1 ? "" : "s", fmt::join(kinds, ", "));
  out.write(fmt::format("{} keys in A, {} in B: {}\n", totals.keys_in_a, totals.keys_in_b, verdict));
}

void verify_copy(const verify::Side& source, const verify::Side& target, verify::Settings settings,
                 Attempt& attempt, Session& session) {
  settings.accepted_losses = session.tally().losses;
  if (settings.lost_at_ms == 0) settings.lost_at_ms = session.now_ms();
  const verify::Totals totals =
      show_differences(source, target, std::move(settings), false, *io::open_sink("-"), attempt, session);
  if (const std::uint64_t count = totals.differences.total(); count > 0) {
    fail(ErrorKind::different, "--verify found {} difference{} between the source (A) and the target (B)",
         count, count == 1 ? "" : "s");
  }
  session.say_if_verbose(fmt::format("verified {} keys", totals.keys_in_a));
}

}  // namespace rdbkit::cli
