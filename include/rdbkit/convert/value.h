#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/convert/target.h"
#include "rdbkit/rdb/string_reader.h"

/// Rewrites a value, in the layout of dumps and payloads, for another dialect. The types 0, 1, 2, 4, 5 and 15
/// load everywhere, so whatever a target cannot read becomes one of those.
namespace rdbkit::convert {

/// What it takes to convert one value.
struct Plan {
  explicit Plan(const rdb::Record& record) : encoding(record.encoding) {}

  rdb::Encoding encoding;
  /// If not, the stored bytes serve as they are.
  bool rewrites = false;
  /// No element is left, and a server would refuse the value.
  bool is_empty = false;
  /// For the caller to pass to `Target::lose`, if it goes ahead.
  rdb::LossCounts losses;

  /// Elements to write; for a stream, its entries if they were counted again.
  std::optional<std::uint64_t> count;
  std::int64_t earliest_field_expiry_ms = 0;
  /// The groups whose NACKed entries need a consumer, by position, and a name that none has yet.
  std::vector<bool> groups_with_nacks;
  std::size_t nack_consumer_suffix = 0;
};

/// Looks as far into the value as the target requires: for most, not at all.
/// Requires that the dialect does not lack the record's type.
[[nodiscard]] Plan plan_value(const rdb::Record& record, const Target& target, rdb::Scratch& scratch);

/// The same for any key, with its losses accepted or refused. Returns nullopt if the key itself is lost.
[[nodiscard]] std::optional<Plan> plan_key(const rdb::Record& record, const Target& target,
                                           rdb::Scratch& scratch, rdb::LossCounts& losses);

/// Returns true if the value has a listpack entry whose back-length some servers encode differently, so that
/// its stored bytes are safe only for a known server. See rdb::BackLength.
[[nodiscard]] bool has_version_dependent_listpack(const rdb::Record& record, rdb::Scratch& scratch);

/// Appends the value without its type byte. It can be called again, and gives the same bytes.
void write_value(const rdb::Record& record, const Plan& plan, const Target& target, rdb::Scratch& scratch,
                 Buffer& out);

}  // namespace rdbkit::convert
