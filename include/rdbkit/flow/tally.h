#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "rdbkit/base/enum_counts.h"
#include "rdbkit/rdb/dialect.h"

namespace rdbkit::flow {

/// What became of a key. Every key that is read has exactly one fate.
enum class Fate : std::uint8_t {
  written,
  filtered,  ///< the user asked to leave it out
  expired,
  skipped,  ///< it holds nothing, is a duplicate, or is lost with the user's consent
  failed,
};
inline constexpr std::size_t kFateCount = 5;
inline constexpr std::array<std::string_view, kFateCount> kFateNames = {"written", "filtered", "expired",
                                                                        "skipped", "failed"};

/// The accounts of a batch, or of a job.
struct Tally {
  struct ModuleUse {
    std::uint64_t keys = 0;
    std::uint64_t bytes = 0;
  };

  std::uint64_t keys_read = 0;
  EnumCounts<Fate, kFateCount> keys;
  rdb::LossCounts losses;
  /// Left out in favour of another of the same name. The keys also count as skipped.
  std::uint64_t duplicate_keys = 0;
  std::uint64_t duplicate_libraries = 0;
  /// Left as the target had them. The keys also count as skipped.
  std::uint64_t existing_keys = 0;
  std::uint64_t existing_libraries = 0;
  /// Pre-existing keys of the target that the job overwrote, and those that it deleted.
  std::uint64_t keys_replaced = 0;
  std::uint64_t keys_deleted = 0;
  std::uint64_t commands_written = 0;
  std::uint64_t commands_filtered = 0;
  /// Commands and transactions whose effects all arrived, but not at one instant.
  std::uint64_t commands_split = 0;
  /// Keys that a sync copied again from its source.
  std::uint64_t keys_copied_again = 0;
  /// The module values that passed the filters, by module.
  std::map<std::string, ModuleUse> modules;
  std::uint64_t input_bytes = 0;

  void add(const Tally& later);
};

}  // namespace rdbkit::flow
