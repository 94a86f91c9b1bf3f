#pragma once

#include <map>

#include "rdbkit/convert/digest.h"
#include "rdbkit/verify/compare.h"

namespace rdbkit::verify {

/// All that is compared of one key, apart from its name.
struct Summary {
  convert::Digest digest;
  /// The sum of what its expiring fields hold, and how many there are. Those that are due are left out.
  std::uint64_t expiring_content = 0;
  std::uint64_t expiring_count = 0;
  /// 0 for none.
  std::int64_t deadline_ms = 0;
  std::uint64_t rank = 0;
  rdb::Type type = rdb::Type::string;
  bool has_expiring_fields = false;
};

/// Whether two deadlines count as the same. 0 is none.
[[nodiscard]] inline bool are_close(std::int64_t first_ms, std::int64_t second_ms, const Settings& settings) {
  return (first_ms == 0) == (second_ms == 0) && std::abs(first_ms - second_ms) <= settings.ttl_tolerance_ms;
}

/// Takes the summaries of one source's batches. Each thread has its own.
class SummaryHandler {
 public:
  virtual ~SummaryHandler() = default;

  /// These two may come in the parallel step.
  virtual void key(const rdb::Record& key, const Summary& summary) = 0;
  virtual void expiring_field(const rdb::Record& /*key*/, const convert::ExpiringField& /*field*/) {}
  /// The ordered step, which may change what the handlers share.
  virtual void join() = 0;
};

/// Function libraries' code, by name.
using Libraries = std::map<std::string, std::string>;

/// Summarises every key of `source`, and returns its libraries.
/// Lowers `settings.clock_lead_ms` to that of each live server in `source`.
Libraries summarise(const flow::Passes& source, std::string activity, Settings& settings, flow::Tally& tally,
                    const std::function<std::unique_ptr<SummaryHandler>()>& make_handler);

}  // namespace rdbkit::verify
