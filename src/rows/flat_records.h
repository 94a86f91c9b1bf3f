#pragma once

#include "rdbkit/filter/regex.h"
#include "rdbkit/rdb/string_reader.h"
#include "rdbkit/rows/export.h"

namespace rdbkit::rows {

/// Turns a hash into a record of its own fields, after its key or the groups of the key's pattern. Each
/// serves one thread.
class FlatRecords {
 public:
  /// As many as a spreadsheet has.
  static constexpr std::size_t kMaxColumns = 16384;

  FlatRecords(const ExportSettings& settings, rdb::Scratch& scratch);

  /// nullptr if the key is no hash. It lives until the next call.
  [[nodiscard]] const Row* of(const rdb::Record& key);

 private:
  rdb::Scratch& scratch_;
  std::optional<filter::Regex> key_pattern_;
  filter::Matcher matcher_;
  Row record_;
  Arena arena_;
};

}  // namespace rdbkit::rows
