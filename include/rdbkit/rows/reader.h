#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/base/limits.h"
#include "rdbkit/io/byte_source.h"
#include "rdbkit/rows/row.h"

namespace rdbkit::rows {

/// Where records come from: one file, or one query.
class Reader {
 public:
  virtual ~Reader() = default;

  /// Adds records to the empty `rows`, or returns false at the end. A bad one has its `problem` set; damage
  /// that hides where the next one begins is thrown.
  [[nodiscard]] virtual bool next(Rows& rows) = 0;
  /// The fields that all records share, once `next` has returned; nullptr if each has its own.
  [[nodiscard]] virtual const std::vector<std::string>* columns() const { return nullptr; }
  [[nodiscard]] virtual std::uint64_t bytes_consumed() const { return 0; }
  /// What `Row::line` counts.
  [[nodiscard]] virtual std::string_view unit() const { return "line"; }
};

enum class FileType : std::uint8_t { csv, tsv, psv, fixed, json, jsonl, xml };

[[nodiscard]] inline bool has_columns(FileType type) { return type <= FileType::fixed; }
/// By a name such as `CSV` or `delimited`.
[[nodiscard]] std::optional<FileType> file_type_named(std::string_view name);
/// By its extension, before any `.gz` or `.zst`.
[[nodiscard]] std::optional<FileType> file_type_of(std::string_view path);
[[nodiscard]] std::string usual_delimiter(FileType type);

/// How delimited and fixed-width files are read.
struct TableSettings {
  /// Of characters, from 0; the end is not included.
  struct Range {
    std::size_t begin;
    std::size_t end;
  };

  bool has_header = false;
  std::vector<std::string> fields;
  std::optional<std::uint64_t> skipped_lines;
  std::optional<std::uint64_t> header_line;
  /// Without one, the file tells.
  std::optional<std::string> delimiter;
  std::optional<char> quote = '"';
  /// Inside quotes, it makes a quote or itself stand for itself.
  std::optional<char> escape;
  bool trims = true;
  std::string comment_marker;
  bool allows_fewer_cells = false;
  bool allows_more_cells = false;
  std::vector<std::size_t> included_columns;
  std::string continuation;
  std::vector<Range> ranges;
};

struct ReadSettings {
  FileType type = FileType::csv;
  /// Empty for UTF-8.
  std::string encoding;
  TableSettings table;
  /// Memory follows the largest record, so a file that never ends one is refused.
  std::uint64_t max_record_bytes = 32 * limits::kMiB;
  /// Whether XML elements of one name become an array. Otherwise they stay in their order.
  bool groups_repeats = true;
  /// The fields that the job uses, which show where a header is.
  std::vector<std::string> wanted_fields;
  std::function<void(const std::string&)> warn = [](const std::string& /*text*/) {};

  [[nodiscard]] std::uint64_t max_values() const {
    return std::min<std::uint64_t>(max_record_bytes / 32, UINT32_MAX / 2);
  }
};

[[nodiscard]] std::unique_ptr<Reader> open_reader(std::unique_ptr<io::ByteSource> source,
                                                  const ReadSettings& settings);

}  // namespace rdbkit::rows
