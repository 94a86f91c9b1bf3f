#include <filesystem>

#include "importer.h"
#include "jobs.h"
#include "rdbkit/rows/database.h"
#include "rdbkit/rows/embulk.h"

namespace rdbkit::cli::rft {
namespace {

void protect_input(Session& session, const std::string& path) {
  for (const std::string_view option : {"report", "out"}) {
    if (session.arguments().has(option)) session.protect(path, option);
  }
}

Importer::Input file_input(Session& session, const std::string& location, rows::ReadSettings settings,
                           const rows::StoreSettings& stores) {
  protect_input(session, location);
  const std::string name = rows::location_name(location);
  settings.warn = [&session, name](const std::string& text) { session.warn_now(name + ": " + text); };
  if (has_columns(settings.type) && !settings.table.has_header && settings.table.fields.empty())
    fail(ErrorKind::usage, "give --header if the first line names the columns, or else --fields");
  if (settings.type == rows::FileType::fixed && settings.table.ranges.empty())
    fail(ErrorKind::usage, "a fixed-width file needs --ranges, the columns at which its fields begin");
  std::error_code unknown;
  const std::uint64_t size = std::filesystem::file_size(location, unknown);
  return {name, unknown ? std::nullopt : std::optional(size), [=](const Stop& stop) {
            try {
              return open_reader(open_location(location, stores, stop), settings);
            } catch (Error& error) {
              if (net::is_uri(location)) throw Error(error.kind(), error.cause(), {.source = name});
              throw;
            }
          }};
}

std::vector<Importer::Input> file_inputs(Session& session, rows::ReadSettings settings, bool are_exports) {
  const Arguments& arguments = session.arguments();
  if (arguments.operands().empty())
    fail(ErrorKind::usage, "name a file to import, or - for stdin, before the options that take lists");
  const rows::StoreSettings stores = store_settings(arguments);
  std::vector<Importer::Input> inputs;
  for (const std::string& operand : arguments.operands()) {
    for (const std::string& location : rows::expand_location(operand)) {
      settings.type = file_type_for(arguments, location);
      if (are_exports && has_columns(settings.type))
        fail(ErrorKind::usage,
             "name a Redis command for the records of {}, such as hset --keyspace user --keys id",
             rows::location_name(location));
      inputs.push_back(file_input(session, location, settings, stores));
    }
  }
  return inputs;
}

Importer::Clearing clearing_of(const CommandLine& line) {
  Importer::Clearing clearing;
  for (const auto& [verb, arguments] : line.commands) {
    clearing.whole_db = clearing.whole_db || arguments.has("flush-db");
    if (!arguments.has("flush-on-start")) continue;
    if (arguments.has("keys"))
      fail(ErrorKind::usage, "--flush-on-start empties one set, so the key cannot have --keys");
    const std::string key = arguments.required("keyspace");
    if (arguments.value("in-set") == key || line.job.value("in-set") == key)
      fail(ErrorKind::usage, "--flush-on-start would empty the set that --in-set reads");
    clearing.keys.push_back(key);
  }
  return clearing;
}

std::unique_ptr<rows::Mapping> mapping_for(rows::Recipe& recipe, Importer& importer) {
  recipe.db = importer.db();
  auto mapping =
      map_by_recipe(recipe, [&importer]() -> target::Destination& { return importer.destination(); });
  importer.check_sets(recipe);
  return mapping;
}

void import_exports(Session& session) {
  const Arguments& arguments = session.arguments();
  for (const std::string_view option : {"proc", "regex", "filter", "in-set", "not-in-set"}) {
    if (arguments.has(option))
      fail(ErrorKind::usage, "--{} works on records, so name a Redis command for them", option);
  }
  rows::ReadSettings reading = read_settings(arguments);
  reading.groups_repeats = false;
  // One element of a key can be 512 MB, and is never cut.
  reading.max_record_bytes = arguments.size("max-record-size").value_or(limits::kMaxWholeStringBytes);
  const std::vector<Importer::Input> inputs = file_inputs(session, reading, true);
  const bool merges = arguments.has("merge") || arguments.choice("merge-policy", {"overwrite", "merge"}) == 1;
  const bool drops_ids = arguments.choice("stream-id", {"propagate", "drop"}) == 1;
  Importer importer(session, server_of(session, Side::target));
  importer.run(*rows::map_exported_keys({importer.conversion(), importer.db(), merges, drops_ids}), inputs,
               {});
}

}  // namespace

void import_files(Session& session, const CommandLine& line) {
  if (line.commands.empty()) return import_exports(session);
  rows::Recipe recipe = recipe_of(line);
  Importer importer(session, server_of(session, Side::target));
  const auto mapping = mapping_for(recipe, importer);
  rows::ReadSettings reading = read_settings(line.job);
  reading.wanted_fields = mapping->wanted_fields();
  importer.run(*mapping, file_inputs(session, reading, false), clearing_of(line));
}

void import_query(Session& session, const CommandLine& line) {
  const Arguments& arguments = line.job;
  if (arguments.operands().size() != 1) fail(ErrorKind::usage, "give one SQL query, in quotes");
  if (line.commands.empty())
    fail(ErrorKind::usage, "name a Redis command for the rows, such as hset --keyspace user --keys id");
  const rows::Query query = {arguments.operands().front(),
                             arguments.required("url"),
                             arguments.value("username"),
                             arguments.value("password"),
                             arguments.milliseconds("query-timeout").value_or(0),
                             [&](const std::string& text) { session.warn(text); }};
  if (const auto path = rows::sqlite_path(query.url)) protect_input(session, *path);
  rows::Recipe recipe = recipe_of(line);
  Importer importer(session, server_of(session, Side::target));
  const Importer::Input input = {"the query", std::nullopt,
                                 [&](const Stop& stop) { return open_query(query, stop); }};
  importer.run(*mapping_for(recipe, importer), {&input, 1}, clearing_of(line));
}

void run_embulk(Session& session) {
  const Arguments& arguments = session.arguments();
  if (arguments.operands().size() != 1) fail(ErrorKind::usage, "name one configuration file");
  rows::EmbulkJob job = rows::read_embulk_config(arguments.operands().front());
  job.recipe.decimal_separator = decimal_separator_of(arguments);
  Server server = server_of(session, Side::target, job.server);
  server.db = server.db.value_or(job.recipe.db);
  Importer importer(session, server);
  std::vector<Importer::Input> inputs;
  inputs.reserve(job.files.size());
  for (const std::string& path : job.files) inputs.push_back(file_input(session, path, job.reading, {}));
  Importer::Clearing clearing = {{}, arguments.has("flush-db")};
  if (job.clears_set) clearing.keys.push_back(job.recipe.commands.front().key.prefix.value_or(""));
  importer.run(*mapping_for(job.recipe, importer), inputs, clearing);
}

}  // namespace rdbkit::cli::rft
