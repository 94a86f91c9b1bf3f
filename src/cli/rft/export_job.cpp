#include <filesystem>

#include "../attempt.h"
#include "jobs.h"
#include "rdbkit/base/text.h"
#include "rdbkit/filter/key_filter.h"
#include "rdbkit/filter/regex.h"
#include "rdbkit/io/file.h"
#include "rdbkit/net/locate.h"
#include "rdbkit/rows/export.h"
#include "settings.h"

namespace rdbkit::cli::rft {
namespace {

using rows::FileType;

std::vector<std::string> patterns(const Arguments& arguments, const std::string& option) {
  std::vector<std::string> all = arguments.list(option);
  for (const std::string& glob : arguments.values(option + "-glob"))
    all.push_back(filter::regex_for_glob(glob));
  return all;
}

std::vector<rdb::Type> types_named(const std::string& given) {
  std::vector<rdb::Type> types;
  for (std::size_t index = 0; index < rdb::kTypeCount; ++index) {
    if (const auto type = static_cast<rdb::Type>(index); client_name_of(type) == lower_case(given))
      types.push_back(type);
  }
  return types;
}

// A server is asked to match the glob and a module's type itself.
filter::Rules rules_of(const Arguments& arguments, std::int64_t now_ms, source::ScanChoice& choice) {
  filter::Rules rules;
  rules.patterns = patterns(arguments, "key-include");
  rules.excluded_patterns = patterns(arguments, "key-exclude");
  rules.now_ms = now_ms;
  if (const auto glob = arguments.value("scan-match")) {
    if (choice.db) choice.options.insert(choice.options.end(), {"MATCH", *glob});
    if (!choice.db)
      rules.excluded_patterns.push_back(fmt::format("(?!{}\\z).*", filter::regex_for_glob(*glob)));
  }
  if (const auto type = arguments.value("scan-type")) {
    constexpr std::size_t kModuleNameSize = 9;
    rules.types = types_named(*type);
    if (rules.types.empty() && (!choice.db || type->size() != kModuleNameSize))
      fail_value("scan-type", *type,
                 "one of string, list, set, zset, hash, stream, array, vectorset, module, or on a server a "
                 "module's type");
    if (choice.db && *type != "module")
      choice.options.insert(choice.options.end(), {"TYPE", rules.types.empty() ? *type : lower_case(*type)});
  }
  if (arguments.has("key-slots")) {
    SlotSet& slots = rules.slots.emplace();
    for (std::string range : arguments.values("key-slots")) {
      std::ranges::replace(range, ':', '-');
      if (!add_slot_range(range, slots)) fail_value("key-slots", range, "a slot or a range within 0-16383");
    }
  }
  return rules;
}

char character(const Arguments& arguments, std::string_view name, const std::string& otherwise) {
  const std::string text = unescaped_value(arguments, name).value_or(otherwise);
  if (text.size() != 1) fail_value(name, text, "one character");
  return text.front();
}

rows::ExportSettings export_settings(Session& session, const std::string& location) {
  const Arguments& arguments = session.arguments();
  rows::ExportSettings settings;
  settings.type = file_type_for(arguments, location);
  if (settings.type == FileType::fixed)
    fail(ErrorKind::usage, "an export is json, jsonl, xml, csv, tsv or psv");
  settings.is_flat = arguments.choice("content-type", {"struct", "map"}) == 1 || settings.is_table();
  settings.line_end = unescaped_value(arguments, "line-sep").value_or("\n");
  if (settings.line_end != "\n" && settings.line_end != "\r\n")
    fail_value("line-sep", settings.line_end, "\\n or \\r\\n");
  settings.root = arguments.value("root").value_or(settings.root);
  settings.element = arguments.value("element").value_or(settings.element);
  settings.encoding = arguments.value("encoding").value_or(settings.encoding);
  const bool is_megabytes =
      parse_number<std::uint32_t>(arguments.value("mem-limit").value_or("")).has_value();
  settings.max_key_bytes = arguments.size("mem-limit").value_or(0) * (is_megabytes ? limits::kMiB : 1);
  settings.key_pattern = arguments.value("key-regex");
  settings.fields = arguments.list("fields");
  settings.delimiter = character(arguments, "delimiter", usual_delimiter(settings.type));
  settings.quote = character(arguments, "quote", "\"");
  if (settings.delimiter == settings.quote) fail(ErrorKind::usage, "--delimiter and --quote must differ");
  settings.is_raw = arguments.has("escape") && arguments.choice("escape", {"raw"}) == 0;
  settings.warn = [&session](std::string text) { session.warn(std::move(text)); };
  if (!arguments.has("append")) return settings;

  if (settings.type == FileType::json || settings.type == FileType::xml)
    fail(ErrorKind::usage, "--append would make a second document; use jsonl");
  std::error_code missing;
  settings.has_header = std::filesystem::file_size(location, missing) == 0 || missing;
  if (settings.is_table() && settings.fields.empty() && !settings.has_header)
    fail(ErrorKind::usage, "--append needs --fields, the columns that the file has");
  return settings;
}

// One node stands for its whole cluster, and a replica is preferred only where there is one.
net::Uri scanned(net::Uri uri, Session& session) {
  const Arguments& arguments = session.arguments();
  constexpr std::uint64_t kUsualCount = 1000;
  const std::size_t from =
      arguments.choice("read-from", {"master", "master_preferred", "upstream", "upstream_preferred",
                                     "lowest_latency", "any", "replica_preferred", "replica", "any_replica"});
  constexpr std::size_t kReplicaPreferred = 6;
  uri.link.scans = true;
  uri.link.scan_step = std::max<std::uint64_t>(arguments.number("scan-count").value_or(kUsualCount), 1);
  std::string info;
  net::retry(uri.link, session.stop(), [&] {
    info =
        net::Connection(uri.topology == net::Uri::Topology::sentinel ? net::locate_server(uri, session.stop())
                                                                     : uri.endpoints.front(),
                        uri.link, session.stop())
            .ask({"INFO"})
            .text;
  });
  if (net::is_cluster_node(info) && !arguments.has("single-shard"))
    uri.topology = net::Uri::Topology::cluster;
  uri.link.reads_from_replica = uri.link.reads_from_replica || from > kReplicaPreferred ||
                                (from == kReplicaPreferred && !net::replicas_in(info).empty());
  return uri;
}

}  // namespace

void export_keys(Session& session) {
  const Arguments& arguments = session.arguments();
  if (arguments.operands().size() > 1) fail(ErrorKind::usage, "name one file to write");
  const std::string location = arguments.operands().empty() ? "-" : arguments.operands().front();
  rows::ExportSettings settings = export_settings(session, location);
  const rows::StoreSettings stores = store_settings(arguments);
  const Server server = server_of(session, Side::source);
  settings.db = server.db.value_or(0);

  source::ScanChoice choice;
  if (!arguments.has("source")) choice.db = settings.db;
  filter::Rules rules = rules_of(arguments, session.now_ms(), choice);
  if (server.db) rules.dbs = {*server.db};
  const auto selector = filter::make_selector(rules);
  const std::vector<source::Origin> origins = choice.db
                                                  ? std::vector<source::Origin>{scanned(server.uri, session)}
                                                  : origins_of(arguments.values("source"), session);

  const bool finds_columns = settings.is_table() && settings.fields.empty();
  Attempt::repeat(session, {origins, choice}, [&](Attempt& attempt) {
    for (const source::Input& input : attempt.inputs().list()) {
      if (io::is_same_file(input.path.value_or(""), location))
        fail(ErrorKind::usage, "the export would overwrite its source {}", location);
    }
    const auto sink =
        session.adopt_output(location, create_location(location,
                                                       {arguments.has("append"), arguments.has("gzip"),
                                                        arguments.value("encoding").value_or("")},
                                                       stores, session.stop()));
    attempt.connect(sink->kind());
    if (finds_columns) {
      attempt.inputs().keep(source::Inputs::Keep::pipes_too);
      settings.fields =
          find_columns({[&] { return attempt.inputs().read(); }, selector.get(), attempt.drive()}, settings);
    }
    attempt.transfer(*attempt.inputs().read(), selector.get(), *open_export(settings, *sink));
    sink->commit();
  });
  if (session.tally().keys_read == 0 && !choice.options.empty()) session.warn("the filters match no key");
}

}  // namespace rdbkit::cli::rft
