#pragma once

#include "attempt.h"
#include "rdbkit/verify/sides.h"

/// How the tools show a comparison.
namespace rdbkit::cli {

[[nodiscard]] verify::Means means_of(Attempt& attempt, const Session& session);

/// Writes a line for each difference to `out`, and enters the totals in the session's report.
[[nodiscard]] verify::Totals show_differences(const verify::Side& a, const verify::Side& b,
                                              verify::Settings settings, bool as_json, io::ByteSink& out,
                                              Attempt& attempt, Session& session);
void show_totals(const verify::Totals& totals, bool as_json, io::ByteSink& out);

/// For --verify: the differences go to stdout, and fail the job.
void verify_copy(const verify::Side& source, const verify::Side& target, verify::Settings settings,
                 Attempt& attempt, Session& session);

}  // namespace rdbkit::cli
