#include "rdbkit/rows/embulk.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "embulk_columns.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/file.h"

namespace rdbkit::rows {
namespace {

using Type = EmbulkColumns::Type;

// A map of the configuration, whose errors name their line.
class Section {
 public:
  Section(const YAML::Node& node, std::string name) : node_(node), name_(std::move(name)) {
    if (!node_ || !node_.IsMap()) fail(ErrorKind::config, "{} is missing, or is no map", name_);
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    fail(ErrorKind::config, "line {}: {}: {}", node_.Mark().line + 1, name_, cause);
  }
  [[nodiscard]] bool has(const char* key) const { return node_[key] && !node_[key].IsNull(); }
  template <typename Value>
  [[nodiscard]] Value get(const char* key, const Value& otherwise) const {
    return has(key) ? node_[key].as<Value>() : otherwise;
  }
  [[nodiscard]] std::string text(const char* key, const std::string& otherwise) const {
    return get(key, otherwise);
  }
  [[nodiscard]] std::string required(const char* key) const {
    if (!has(key)) refuse(fmt::format("{} is missing", key));
    return text(key, "");
  }
  /// One that is null or empty is none.
  [[nodiscard]] std::optional<char> character(const char* key, char otherwise) const {
    const std::string given = node_[key] ? text(key, "") : std::string(1, otherwise);
    if (given.size() > 1) refuse(fmt::format("{} must be one character", key));
    return given.empty() ? std::nullopt : std::optional(given.front());
  }
  [[nodiscard]] Section section(const char* key) const { return {node_[key], key}; }
  [[nodiscard]] std::vector<Section> list(const char* key) const {
    std::vector<Section> sections;
    for (const YAML::Node& item : has(key) ? node_[key] : YAML::Node(YAML::NodeType::Sequence))
      sections.emplace_back(item, key);
    return sections;
  }
  void require_type(std::initializer_list<std::string_view> known) const {
    if (std::ranges::count(known, required("type")) == 0)
      refuse(
          fmt::format("the type {} is not supported, only {}", required("type"), fmt::join(known, " and ")));
  }
  [[nodiscard]] const YAML::Node& node() const { return node_; }

 private:
  YAML::Node node_;
  std::string name_;
};

std::vector<EmbulkColumns::Column> columns_in(const Section& owner, const char* key) {
  static const std::map<std::string, Type> kTypes = {
      {"string", Type::string},   {"long", Type::integer},        {"double", Type::real},
      {"boolean", Type::boolean}, {"timestamp", Type::timestamp}, {"json", Type::json}};
  std::vector<EmbulkColumns::Column> columns;
  for (const Section& column : owner.list(key)) {
    column.require_type({"string", "long", "double", "boolean", "timestamp", "json"});
    columns.push_back({column.required("name"), kTypes.at(column.required("type")), std::nullopt});
    if (columns.back().type != Type::timestamp) continue;
    columns.back().format = TimeFormat::of_ruby(
        column.text("format", owner.text("default_timestamp_format", "%Y-%m-%d %H:%M:%S.%N %z")),
        column.text("timezone", owner.text("default_timezone", "UTC")));
  }
  return columns;
}

// All files whose path begins so, in folders below too.
std::vector<std::string> files_of(const Section& in) {
  namespace fs = std::filesystem;
  const std::string prefix = in.required("path_prefix");
  const fs::path folder = fs::path(prefix).parent_path();
  const std::string last_path = in.text("last_path", "");
  std::set<std::string> paths;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder.empty() ? "." : folder, missing)) {
    const fs::path path = folder / entry.path().filename();
    if (!path.string().starts_with(prefix)) continue;
    if (!entry.is_directory()) paths.insert(path);
    for (const fs::directory_entry& inner :
         entry.is_directory() ? fs::recursive_directory_iterator(path) : fs::recursive_directory_iterator()) {
      if (!inner.is_directory()) paths.insert(inner.path());
    }
  }
  if (paths.empty()) in.refuse("no file begins with " + prefix);
  return {paths.upper_bound(last_path), paths.end()};
}

void read_parser(const Section& parser, ReadSettings& reading, EmbulkColumns& columns) {
  parser.require_type({"csv", "json", "jsonl"});
  if (const std::string charset = upper_case(parser.text("charset", "UTF-8")); charset != "UTF-8")
    reading.encoding = charset == "MS932" ? "CP932" : charset;
  columns.columns = columns_in(parser, parser.has("schema") ? "schema" : "columns");
  if (parser.required("type") != "csv") {
    if (parser.has("root") || parser.get("flatten_json_array", false))
      parser.refuse("root and flatten_json_array are not supported");
    reading.type = FileType::json;
    if (columns.columns.empty()) columns.record_column = "record";
    return;
  }
  if (columns.columns.empty()) parser.refuse("columns is missing");
  if (parser.has("null_string")) columns.null_text = parser.required("null_string");
  TableSettings& table = reading.table;
  for (const EmbulkColumns::Column& column : columns.columns) table.fields.push_back(column.name);
  table.skipped_lines =
      parser.get<std::uint64_t>("skip_header_lines", parser.get("header_line", false) ? 1 : 0);
  table.delimiter = parser.text("delimiter", ",");
  if (table.delimiter->empty()) parser.refuse("delimiter is empty");
  table.quote = parser.character("quote", '"');
  table.escape = parser.character("escape", '\\');
  table.trims = parser.get("trim_if_not_quoted", false);
  table.comment_marker = parser.text("comment_line_marker", "");
  table.allows_fewer_cells = parser.get("allow_optional_columns", false);
  table.allows_more_cells = parser.get("allow_extra_columns", false);
}

// Returns the names of the columns that reach the output.
std::vector<std::string> read_filters(const Section& config, EmbulkColumns& columns) {
  std::vector<std::string> names;
  if (columns.record_column) names.push_back(*columns.record_column);
  for (const EmbulkColumns::Column& column : columns.columns) names.push_back(column.name);
  for (const Section& filter : config.list("filters")) {
    filter.require_type({"expand_json"});
    std::string root = filter.text("root", "$.");
    if (!root.starts_with("$.") && root != "$") filter.refuse("root must begin with $.");
    root.erase(0, 2);
    if (!root.empty() && !root.ends_with('.')) root += '.';
    const auto& added = columns.expansions.emplace_back(EmbulkColumns::Expansion{
        filter.required("json_column_name"), root, columns_in(filter, "expanded_columns"),
        filter.get("keep_expanding_json_column", false)});
    if (!std::ranges::contains(names, added.column))
      filter.refuse(
          fmt::format("there is no column {}; the columns are {}", added.column, fmt::join(names, ", ")));
    if (!added.keeps_column) std::erase(names, added.column);
    for (const EmbulkColumns::Column& column : added.columns) names.push_back(column.name);
  }
  return names;
}

std::vector<EmbulkColumns::Part> parts_in(const Section& out, const std::vector<std::string>& names) {
  std::map<std::int64_t, EmbulkColumns::Part> by_index;
  for (const char* key : {"key_with_index", "json_key_with_index"}) {
    if (!out.has(key)) continue;
    const bool is_json_member = key[0] == 'j';
    const Section map = out.section(key);
    for (const auto& entry : map.node()) {
      const auto name = entry.second.as<std::string>();
      const auto index = parse_number<std::int64_t>(entry.first.as<std::string>());
      if (!index) map.refuse(entry.first.as<std::string>() + " is not a number");
      if (!by_index.try_emplace(*index, EmbulkColumns::Part{name, is_json_member}).second)
        map.refuse(fmt::format("the index {} is used twice", *index));
      if (!is_json_member && !std::ranges::contains(names, name))
        map.refuse(fmt::format("there is no column {}; the columns are {}", name, fmt::join(names, ", ")));
    }
  }
  if (by_index.empty()) out.refuse("key_with_index or json_key_with_index is needed");
  std::vector<EmbulkColumns::Part> parts;
  parts.reserve(by_index.size());
  for (const auto& [index, part] : by_index) parts.push_back(part);
  return parts;
}

EmbulkJob job_of(const Section& config) {
  const Section in = config.section("in");
  const Section out = config.section("out");
  in.require_type({"file"});
  out.require_type({"key_to_redis"});
  for (const Section& decoder : in.list("decoders")) decoder.require_type({"gzip"});

  EmbulkJob job;
  const auto columns = std::make_shared<EmbulkColumns>();
  read_parser(in.section("parser"), job.reading, *columns);
  columns->parts = parts_in(out, read_filters(config, *columns));
  columns->time_format = TimeFormat::of_ruby(out.text("default_timestamp_format", "%Y-%m-%d %H:%M:%S.%6N"),
                                             out.text("default_timezone", "UTC"));
  job.recipe.make_first_step = [columns](NumberReader& numbers) { return EmbulkStep(columns, numbers); };
  job.recipe.db = out.get<std::uint32_t>("db", 0);

  CommandSettings& command = job.recipe.commands.emplace_back();
  command.verb = "key-set";
  command.key.prefix = out.required("redis_set_key");
  command.member = {std::nullopt, {}, out.text("appender", "-"), true, out.get("put_as_md5", false)};
  for (std::size_t place = 0; place < columns->parts.size(); ++place)
    command.member.fields.push_back(std::to_string(place));
  job.server = {out.text("host", "127.0.0.1"), out.get<std::uint16_t>("port", 6379)};
  job.clears_set = out.get("flush_on_start", false);
  job.files = files_of(in);
  return job;
}

}  // namespace

EmbulkJob read_embulk_config(const std::string& path) {
  if (path.ends_with(".liquid"))
    fail(ErrorKind::config, "{}: Liquid templates are not supported; give plain YAML", path);
  const std::string text = io::read_small_file(path, limits::kMiB);
  try {
    return job_of({YAML::Load(text), "the configuration"});
  } catch (const YAML::Exception& error) {
    fail(ErrorKind::config, "{}: line {}: {}", path, error.mark.line + 1,
         error.msg == "bad conversion" ? "the value does not have the type that its key needs" : error.msg);
  } catch (const Error& error) {
    fail(ErrorKind::config, "{}: {}", path, error.cause());
  }
}

}  // namespace rdbkit::rows
