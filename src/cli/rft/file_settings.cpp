#include "rdbkit/base/base64.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/file.h"
#include "settings.h"

namespace rdbkit::cli::rft {
namespace {

// A start alone reaches to the next one, or to the end of the line.
std::vector<rows::TableSettings::Range> ranges_of(std::span<const std::string> words) {
  std::vector<rows::TableSettings::Range> ranges;
  for (const std::string_view word : words) {
    const std::size_t dash = word.find('-');
    const auto first = parse_number<std::size_t>(word.substr(0, dash));
    const auto last =
        dash == std::string_view::npos ? SIZE_MAX : parse_number<std::size_t>(word.substr(dash + 1));
    if (!first || !last || *first == 0 || *last < *first)
      fail_value("ranges", word, "a column from 1, or two such as 9-24");
    if (!ranges.empty() && ranges.back().end == SIZE_MAX) {
      if (*first - 1 <= ranges.back().begin)
        fail_value("ranges", word,
                   "after the one before; these are the columns at which fields begin, not widths");
      ranges.back().end = *first - 1;
    }
    ranges.push_back({*first - 1, *last});
  }
  return ranges;
}

rows::TableSettings table_settings(const Arguments& arguments) {
  rows::TableSettings table;
  table.has_header = arguments.has("header") || arguments.has("header-line");
  table.fields = arguments.list("fields");
  table.skipped_lines = arguments.number("skip-lines");
  for (const std::string& skip : arguments.values("skip")) {
    if (const auto lines = parse_number<std::uint64_t>(skip)) table.skipped_lines = lines;
  }
  table.header_line = arguments.number("header-line");
  table.delimiter = unescaped_value(arguments, "delimiter");
  if (table.delimiter &&
      (table.delimiter->empty() || table.delimiter->find_first_of("\r\n") != std::string::npos))
    fail_value("delimiter", *table.delimiter, "text within one line");
  if (const auto quote = arguments.value("quote")) {
    if (quote->size() > 1) fail_value("quote", *quote, "one character, or none");
    table.quote = quote->empty() ? std::nullopt : std::optional(quote->front());
  }
  for (const std::string& word : arguments.values("include")) {
    const auto column = parse_number<std::uint32_t>(word);
    if (!column) fail_value("include", word, "a column's number; after the Redis command, it takes names");
    table.included_columns.push_back(*column);
  }
  table.continuation = arguments.value("cont").value_or("");
  table.ranges = ranges_of(arguments.values("ranges"));
  return table;
}

}  // namespace

std::optional<std::string> unescaped_value(const Arguments& arguments, std::string_view name) {
  std::optional<std::string> value = arguments.value(name);
  if (!value) return value;
  for (const auto& [written, meant] : {std::pair("\\t", "\t"), {"\\r", "\r"}, {"\\n", "\n"}}) {
    for (std::size_t at = 0; (at = value->find(written)) != std::string::npos;) value->replace(at, 2, meant);
  }
  return value;
}

rows::FileType file_type_for(const Arguments& arguments, const std::string& location) {
  constexpr std::string_view kTypes = "one of csv, tsv, psv, fw, json, jsonl, xml";
  const std::optional<std::string> given = arguments.value("type");
  const std::optional<rows::FileType> type =
      given ? rows::file_type_named(*given) : rows::file_type_of(location);
  if (type) return *type;
  if (given) fail_value("type", *given, kTypes);
  if (location == "-") fail(ErrorKind::usage, "name a file, or for a pipe give --type, {}", kTypes);
  if (lower_case(location).ends_with(".rdb"))
    fail(ErrorKind::usage, "{} is an RDB file: rmt loads those, and rdt writes them",
         rows::location_name(location));
  fail(ErrorKind::usage, "the name {} does not tell its type; give --type, {}", rows::location_name(location),
       kTypes);
}

rows::ReadSettings read_settings(const Arguments& arguments) {
  rows::ReadSettings settings;
  settings.encoding = arguments.value("encoding").value_or("");
  settings.table = table_settings(arguments);
  settings.max_record_bytes = arguments.size("max-record-size").value_or(settings.max_record_bytes);
  return settings;
}

rows::StoreSettings store_settings(const Arguments& arguments) {
  rows::StoreSettings stores = {.s3_access_key = arguments.value("s3-access"),
                                .s3_secret_key = arguments.value("s3-secret"),
                                .s3_region = arguments.value("s3-region"),
                                .s3_endpoint = arguments.value("s3-endpoint"),
                                .gcs_key = std::nullopt,
                                .gcs_project = arguments.value("gcs-project"),
                                .gcs_endpoint = arguments.value("gcs-endpoint"),
                                .gcs_access_key = arguments.value("gcs-access"),
                                .gcs_secret_key = arguments.value("gcs-secret")};
  if (const auto path = arguments.value("gcs-key-file"))
    stores.gcs_key = io::read_small_file(*path, limits::kMiB);
  if (auto encoded = arguments.value("gcs-key")) {
    std::erase(*encoded, '\n');
    stores.gcs_key = from_base64(*encoded);
    if (!stores.gcs_key) fail(ErrorKind::usage, "--gcs-key is not base64");
  }
  return stores;
}

}  // namespace rdbkit::cli::rft
