#pragma once

#include "rdbkit/flow/output.h"
#include "rdbkit/flow/passes.h"
#include "rdbkit/io/byte_sink.h"
#include "rdbkit/rows/reader.h"

/// Keys as records, in RIOT's forms. docs/rft-export.md describes them.
namespace rdbkit::rows {

/// A record without `rftVersion` has this one. A later format must give that member, and is refused here.
inline constexpr std::int64_t kExportVersion = 1;
/// From here on, a record's `ttl` is Unix milliseconds.
inline constexpr std::int64_t kLeastDeadlineMs = 1'000'000'000'000;

struct ExportSettings {
  FileType type = FileType::json;
  /// Whether a record is a hash's own fields, and not a key with its value.
  bool is_flat = false;
  std::string line_end = "\n";
  std::string root = "root";
  std::string element = "record";
  /// For XML's declaration.
  std::string encoding = "UTF-8";
  /// A key that takes more memory is written without its value; 0 is no limit.
  std::uint64_t max_key_bytes = 0;
  /// The database whose keys need not name it.
  std::uint64_t db = 0;

  /// For flat records. The named groups of `key_pattern` become fields.
  std::optional<std::string> key_pattern;
  std::vector<std::string> fields;
  bool has_header = true;
  char delimiter = ',';
  char quote = '"';
  /// Whether a cell that a spreadsheet would run stays as it is.
  bool is_raw = false;

  std::function<void(std::string)> warn;

  [[nodiscard]] bool is_table() const { return has_columns(type); }
};

/// The arguments must outlive the output. A table needs its `fields`.
[[nodiscard]] std::unique_ptr<flow::Output> open_export(const ExportSettings& settings, io::ByteSink& sink);

/// The columns of a table that holds all of the source's hashes.
[[nodiscard]] std::vector<std::string> find_columns(const flow::Passes& source,
                                                    const ExportSettings& settings);

}  // namespace rdbkit::rows
