#include "usage.h"

#include <fmt/core.h>

#include <array>

#include "../session.h"
#include "../source_options.h"

namespace rdbkit::cli::rft {
namespace {

using enum Option::Takes;

constexpr bool kCommon = true;
constexpr bool kRare = false;

constexpr auto kServer = std::to_array<Option>({
    {"uri", 'u', value, "URI", "the server: redis://[[USER:]PASSWORD@]HOST[:PORT][/DB], or any URI of rdbkit",
     kCommon},
    {"host", 'h', value, "HOST", "default: 127.0.0.1. Without a value, -h shows the help", kCommon,
     "hostname"},
    {"port", 'p', value, "PORT", "default: 6379", kCommon},
    {"socket", 's', value, "PATH", "a Unix socket, in place of host and port"},
    {"db", 'n', value, "N", "the database; default: 0", kCommon},
    {"user", 0, value, "NAME", "for an ACL login"},
    {"pass", 'a', value, "PASSWORD",
     "without a value, it is asked for; RDBKIT_TARGET_PASSWORD, or RDBKIT_SOURCE_PASSWORD for an export, "
     "keeps it out of ps",
     kCommon},
    {"cluster", 'c', nothing, "", "a cluster is recognised without this too"},
    {"client", 0, value, "NAME", "the connections' name"},
    {"timeout", 0, value, "TIME", "default: 60s"},
    {"tls", 0, nothing, "", "use TLS"},
    {"cacert", 0, value, "FILE", "the authorities to trust"},
    {"cert", 0, value, "FILE", "our certificate"},
    {"key", 0, value, "FILE", "its private key"},
    {"key-pass", 0, value, "PASSWORD", "that of the key", kRare, "key-pwd"},
    {"tls-verify", 0, value, "full|ca|none", "default: full"},
    {"insecure", 0, nothing, "", "the same as --tls-verify none"},
    {"no-auto-reconnect", 0, nothing, "", "fail when a link is lost"},
    {"retry-limit", 0, value, "N", "failed attempts in a row before giving up; default: 5"},
});

constexpr auto kRiot = std::to_array<Option>({
    {"progress", 0, value, "STYLE", "none hides the progress line"},
    {"warn", 'w', nothing, "", "show only warnings and errors"},
    {"info", 'i', nothing, "", "also show the totals"},
    {"debug", 'd', nothing, "", "as --info"},
    {"metrics", 0, nothing, "", "as --info; --report has the figures"},
    {"pool", 0, value, "N", "no effect", kRare,
     "write-pool read-pool read-threads read-batch read-queue mem-samples fetch"},
    {"resp", 0, value, "VERSION", "no effect"},
    {"retry", 0, value, "POLICY", "no effect"},
});

constexpr auto kWriting = std::to_array<Option>({
    {"dry-run", 0, nothing, "", "check all records, and print the first commands in place of sending any",
     kCommon},
    {"out", 'o', value, "FILE", "write the commands as RESP in place of sending them", kCommon},
    {"skip-limit", 0, value, "N", "how many bad records of each file to report and leave out; default: 0",
     kCommon},
    {"skip-policy", 0, value, "limit|always|never", "default: limit"},
    {"max", 0, value, "N", "stop after N records of each file", kRare, "rows"},
    {"allow-loss", 0, nothing, "", "go on without what the target cannot hold or evicts, and count it"},
    {"multi-exec", 0, nothing, "", "send each batch as a transaction"},
    {"wait-replicas", 0, value, "N", "after each batch, wait for this many replicas"},
    {"wait-timeout", 0, value, "MS", "fail if they take longer; default: 1000"},
    {"sleep", 0, value, "MS", "pause after each batch"},
    {"batch", 'b', value, "N", "records in a batch of those options; default: 50"},
});

constexpr auto kFiles = std::to_array<Option>({
    {"type", 't', value, "TYPE", "csv, tsv, psv, fw, json, jsonl or xml; default: by the extension", kCommon,
     "filetype"},
    {"encoding", 0, value, "CHARSET", "such as windows-1252 or UTF-16; default: UTF-8", kCommon},
    {"gzip", 'z', nothing, "", "compress an export whatever its name; input is recognised by itself"},
    {"max-record-size", 0, value, "SIZE", "default: 32MiB, and 2GiB for dump-import"},
});

constexpr auto kStores = std::to_array<Option>({
    {"s3-access", 0, value, "KEY", "default: AWS_ACCESS_KEY_ID, or the profile in ~/.aws"},
    {"s3-secret", 0, value, "KEY", "default: AWS_SECRET_ACCESS_KEY, or that profile"},
    {"s3-region", 0, value, "REGION", "default: AWS_REGION, that profile, or us-east-1"},
    {"s3-endpoint", 0, value, "URL", "for a store other than Amazon's; default: AWS_ENDPOINT_URL"},
    {"gcs-key-file", 0, value, "FILE",
     "a service account's JSON; default: GOOGLE_APPLICATION_CREDENTIALS, or gcloud's login"},
    {"gcs-key", 0, value, "BASE64", "that JSON itself, in base64"},
    {"gcs-access", 0, value, "KEY", "an HMAC key, in place of those"},
    {"gcs-secret", 0, value, "KEY", "its secret"},
    {"gcs-project", 0, value, "ID", "the project to name in requests", kRare, "gcs-project-id"},
    {"gcs-endpoint", 0, value, "URL", "default: STORAGE_EMULATOR_HOST, or Google's"},
});

constexpr auto kTables = std::to_array<Option>({
    {"header", 0, nothing, "", "a line of the file names the columns", kCommon},
    {"fields", 'f', list, "NAME", "the columns' names, if the file has none", kCommon},
    {"delimiter", 0, value, "TEXT", "default: whichever of , ; | and tab the file has", kCommon},
    {"quote", 0, value, "CHAR", "default: \"; '' for none"},
    {"skip", 0, value, "N", "drop N lines, of which the last is the header; a word is a --skip-policy"},
    {"skip-lines", 0, value, "N", "as --skip N"},
    {"header-line", 0, value, "I", "which line is the header, from 0"},
    {"include", 0, list, "I", "keep these columns, from 0"},
    {"cont", 0, value, "TEXT", "a line that ends so goes on in the next"},
    {"ranges", 0, list, "START[-END]", "where each fixed-width field begins, from 1"},
});

constexpr auto kTransforms = std::to_array<Option>({
    {"proc", 0, list, "FIELD=EXPR", "give a field a value, such as 'name=first+\" \"+last'", kCommon,
     "process"},
    {"regex", 0, list, "FIELD=PATTERN", "make a field of each named group (?<name>...)"},
    {"filter", 0, list, "EXPR", "keep the records for which it is true, such as \"style=='IPA'\"", kCommon},
    {"var", 0, list, "NAME=EXPR", "define #NAME"},
    {"date-format", 0, value, "PATTERN", "Java's, for #date.parse; default: yyyy-MM-dd'T'HH:mm:ss.SSSZ",
     kRare, "date"},
    {"number-format", 0, value, "PATTERN", "no effect: #number.parse reads any usual form"},
    {"decimal-separator", 0, value, ".|,", "settles a number such as 1,234 where one is needed"},
});

constexpr auto kSets = std::to_array<Option>({
    {"in-set", 0, value, "KEY", "keep the records whose member is in this set"},
    {"not-in-set", 0, value, "KEY", "keep those whose member is not"},
    {"members", 'm', list, "FIELD", "the fields that make the member", kCommon, "member"},
    {"appender", 0, value, "TEXT", "what joins them for key-set and those filters; default: -"},
    {"md5", 0, nothing, "", "the member is the MD5 of that text"},
});

constexpr auto kSql = std::to_array<Option>({
    {"url", 0, value, "URL", "mysql://, mariadb:// or postgresql://HOST[:PORT]/DATABASE, or sqlite:PATH",
     kCommon, "jdbc-url"},
    {"username", 0, value, "NAME", "default: that of the URL, or of the client's option files", kCommon,
     "jdbc-user"},
    {"password", 0, value, "PASSWORD", "default: that of the URL, or of the client's option files", kCommon,
     "jdbc-pass"},
    {"query-timeout", 0, value, "TIME", "default: none"},
    {"driver", 0, value, "CLASS", "no effect", kRare, "jdbc-driver"},
});

constexpr auto kDumps = std::to_array<Option>({
    {"merge", 0, nothing, "", "add to the keys that exist, in place of replacing them", kCommon},
    {"merge-policy", 0, value, "overwrite|merge", "merge is as --merge; default: overwrite"},
    {"keep-modules", 0, nothing, "",
     "the target has the modules whose values the file holds, though it will not list them"},
    {"stream-id", 0, value, "propagate|drop", "drop lets the server number a stream's entries"},
});

constexpr auto kExport = std::to_array<Option>({
    {"source", 0, list, "SOURCE", "dumps, AOFs or URIs as rct takes them, in place of scanning the server",
     kCommon},
    {"base-only", 0, nothing, "", "read only the base of an AOF"},
    {"scan-match", 0, value, "GLOB", "only these keys, such as 'user:*'", kCommon, "key-pattern"},
    {"scan-type", 0, value, "TYPE", "only this type, as TYPE names it", kCommon, "key-type"},
    {"scan-count", 0, value, "N", "keys for each SCAN; default: 1000"},
    {"key-include", 0, list, "REGEX", "keep the keys that match as a whole"},
    {"key-exclude", 0, list, "REGEX", "drop the keys that match as a whole"},
    {"key-include-glob", 0, list, "GLOB", "keep the keys that match a glob pattern"},
    {"key-exclude-glob", 0, list, "GLOB", "drop the keys that match a glob pattern"},
    {"key-slots", 0, list, "A-B", "keep the keys of these cluster slots", kRare, "key-slot"},
    {"read-from", 0, value, "NODE",
     "master, replica, replica_preferred and RIOT's other words; default: master"},
    {"mem-limit", 0, value, "SIZE", "write a larger key without its value; a bare number is MB"},
    {"append", 0, nothing, "", "add to a file of JSON lines or CSV"},
    {"line-sep", 0, value, "TEXT", "\\n or \\r\\n"},
    {"root", 0, value, "TAG", "XML's; default: root"},
    {"element", 0, value, "TAG", "that of each record; default: record"},
    {"content-type", 0, value, "struct|map", "map writes each hash as its own fields, as CSV always does"},
    {"key-regex", 0, value, "PATTERN", "its named groups take the place of the column key"},
    {"fields", 'f', list, "NAME", "the columns of a CSV file; default: all that occur"},
    {"header", 0, nothing, "", "no effect: a CSV file always has one"},
    {"delimiter", 0, value, "CHAR", "default: by the type"},
    {"quote", 0, value, "CHAR", "default: \""},
    {"escape", 'e', value, "raw", "leave cells that a spreadsheet would run as they are"},
    {"batch", 'b', value, "N", "no effect"},
});

constexpr auto kKey = std::to_array<Option>({
    {"keyspace", 'p', value, "TEXT", "the key, or what begins it", kCommon},
    {"keys", 'k', list, "FIELD", "the fields whose values follow", kCommon, "key"},
    {"separator", 's', value, "TEXT", "what joins them; default: a colon", kRare, "key-separator"},
    {"remove", 'r', nothing, "", "do not store the fields that the command has used"},
    {"ignore-missing", 0, nothing, "", "go on if a field is missing, unless the key or the member needs it"},
});
constexpr auto kMember =
    std::to_array<Option>({{"member-space", 0, value, "TEXT", "the member, or what begins it", kCommon}});
constexpr auto kStored = std::to_array<Option>({
    {"include", 0, list, "FIELD", "store only these", kCommon},
    {"exclude", 0, list, "FIELD", "store all but these", kCommon},
});
constexpr auto kHash = std::to_array<Option>({
    {"replace", 0, nothing, "", "rewrite each hash in a transaction, so that no old field stays", kCommon},
    {"field", 0, value, "FIELD", "write one field, whose name is this one's value", kCommon},
    {"value", 0, value, "FIELD", "and whose value is this one's", kCommon},
});
constexpr auto kString = std::to_array<Option>({
    {"format", 0, value, "json|xml|raw", "default: json", kCommon},
    {"value", 0, value, "FIELD", "store only this field's text", kCommon, "field"},
    {"root", 0, value, "NAME", "wrap the document in this", kCommon},
});
constexpr auto kDocument = std::to_array<Option>(
    {{"path", 0, value, "FIELD", "the field that holds the path; default: the root", kCommon}});
constexpr auto kScore = std::to_array<Option>({
    {"score", 0, value, "FIELD", "the field that holds the score", kCommon},
    {"score-default", 0, value, "NUMBER", "for records without one; default: 1", kCommon},
});
constexpr auto kPlace = std::to_array<Option>({
    {"lon", 0, value, "FIELD", "the longitude", kCommon},
    {"lat", 0, value, "FIELD", "the latitude", kCommon},
});
constexpr auto kStream = std::to_array<Option>({
    {"maxlen", 0, value, "N", "trim the stream to this length", kCommon},
    {"trim", 0, nothing, "", "only roughly", kCommon},
});
constexpr auto kExpiry = std::to_array<Option>({
    {"ttl", 0, value, "MS|FIELD", "milliseconds to live, or the field that holds them", kCommon},
    {"ttl-field", 0, value, "FIELD", "such a field, whatever its name", kCommon},
    {"ttl-default", 0, value, "SECONDS", "for records without one; default: 60", kCommon},
    {"abs", 0, nothing, "", "the milliseconds are a Unix time", kCommon},
});
constexpr auto kSeries = std::to_array<Option>({
    {"value", 0, value, "FIELD", "the sample", kCommon},
    {"timestamp", 0, value, "FIELD", "its Unix milliseconds; default: now", kCommon},
    {"on-duplicate", 0, value, "POLICY", "block, first, last, min, max or sum; default: last", kCommon},
    {"labels", 0, list, "NAME=FIELD", "the series' labels", kCommon, "label"},
    {"retention", 0, value, "MS", "how long a new series keeps its samples", kCommon},
});
constexpr auto kSuggestion = std::to_array<Option>({
    {"value", 0, value, "FIELD", "the suggestion", kCommon, "field"},
    {"payload", 0, value, "FIELD", "stored beside it", kCommon},
    {"increment", 0, nothing, "", "add the score to the one that it has", kCommon},
});
constexpr auto kKeySet = std::to_array<Option>({
    {"flush-on-start", 0, nothing, "", "empty the set first", kCommon},
    {"flush-db", 0, nothing, "", "empty the whole database first, as Embulk does"},
});

std::string list_of_verbs() {
  std::string text = "Commands, each with its own options (rft file-import COMMAND --help):\n";
  for (const Verb& verb : verbs()) text += fmt::format("  {:11}{}\n", verb.name, verb.usage.summary);
  return text;
}

Subcommand subcommand(std::string_view name, std::string_view summary, std::string_view synopsis,
                      std::vector<OptionGroup> groups, const std::string& examples) {
  const bool takes_commands = synopsis.contains("COMMAND");
  groups.insert(groups.end(), general_usage().groups.begin(), general_usage().groups.end());
  return {name,
          {"rft", summary, synopsis, std::move(groups),
           (takes_commands ? list_of_verbs() + '\n' : "") + "Examples:\n" + examples},
          takes_commands};
}

}  // namespace

const Usage& general_usage() {
  static const Usage kUsage = {
      "rft",
      "import files and SQL into Redis and Valkey, and export keys",
      "rft [SERVER] SUBCOMMAND ...",
      {{"Server", kServer},
       {"Links", link_options().options.subspan(1)},
       session_options(),
       {"Also known from RIOT", kRiot}},
      "Subcommands, each with its own options (rft SUBCOMMAND --help):\n"
      "  file-import  CSV, fixed-width, JSON and XML records, through Redis commands\n"
      "  db-import    the rows of an SQL query, likewise\n"
      "  file-export  keys, as JSON, XML or CSV\n"
      "  dump-import  such an export, or one of RIOT's\n"
      "  embulk       a configuration of Embulk's key_to_redis\n"
      "\nExamples:\n"
      "  rft -u redis://db file-import users.csv --header hset --keyspace user --keys id\n"
      "  rft -u redis://db file-export keys.jsonl.gz --scan-match 'user:*'\n"};
  return kUsage;
}

const std::vector<Subcommand>& subcommands() {
  const OptionGroup files = {"Files", kFiles};
  const OptionGroup stores = {"S3 and GCS", kStores};
  const OptionGroup writing = {"Writing", kWriting};
  const OptionGroup transforms = {"Changing and choosing records", kTransforms};
  const OptionGroup sets = {"Choosing by a set", kSets};
  const OptionGroup dumps = {"Keys that exist", kDumps};
  static const std::vector<Subcommand> kAll = {
      subcommand(
          "file-import", "write the records of files through Redis commands",
          "rft [SERVER] file-import FILE... [OPTIONS] COMMAND [OPTIONS]...",
          {files, {"Delimited and fixed-width files", kTables}, transforms, sets, writing, dumps, stores},
          "  rft -u redis://db file-import users.csv --header hset --keyspace user --keys id\n"
          "  rft -u redis://db file-import 'logs/*.jsonl.gz' --filter \"level=='error'\" xadd --keyspace "
          "errors\n"),
      subcommand("db-import", "write the rows of a query through Redis commands",
                 "rft [SERVER] db-import SQL --url URL [OPTIONS] COMMAND [OPTIONS]...",
                 {{"Database", kSql}, transforms, sets, writing},
                 "  rft -u redis://db db-import 'SELECT * FROM users' --url postgresql://pg/shop hset -p "
                 "user -k id\n"
                 "  rft -u redis://db db-import 'SELECT action, n FROM events' --url mysql://my/log \\\n"
                 "      hset --keyspace events --field action --value n\n"),
      subcommand("file-export", "write keys to a file or an object",
                 "rft [SERVER] file-export [FILE] [OPTIONS]", {{"Export", kExport}, files, stores},
                 "  rft -u redis://db file-export s3://backups/keys.jsonl.zst\n"
                 "  rft file-export users.csv --source dump.rdb --scan-match 'user:*'\n"),
      subcommand("dump-import", "restore the keys of an export", "rft [SERVER] dump-import FILE... [OPTIONS]",
                 {files, dumps, writing, stores}, "  rft -u redis://db dump-import keys.jsonl.gz\n"),
      subcommand(
          "embulk", "run a configuration of Embulk's key_to_redis",
          "rft [SERVER] embulk CONFIG.yml [OPTIONS]",
          {writing, {"The set", std::span(kKeySet).subspan(1)}, {"Numbers", std::span(kTransforms).last(1)}},
          "  rft embulk seen.yml\n"),
  };
  return kAll;
}

const std::vector<Verb>& verbs() {
  const auto verb = [](std::string_view name, std::string_view summary,
                       std::initializer_list<std::span<const Option>> own) {
    Verb made = {name,
                 {"rft",
                  summary,
                  "rft ... COMMAND [OPTIONS]",
                  {{"Key", kKey}},
                  "Options of the whole job may follow too, by their long names.\n"}};
    for (const std::span<const Option> options : own) made.usage.groups.push_back({name, options});
    made.usage.groups.push_back({"Member", kSets});
    return made;
  };
  static const std::vector<Verb> kAll = {
      verb("hset", "a hash of the record's fields, flattened", {kHash, kStored}),
      verb("set", "a string: the record as JSON or XML, or one field", {kString, kStored}),
      verb("json.set", "a RedisJSON document", {kDocument, kStored}),
      verb("sadd", "a member of a set", {kMember}),
      verb("key-set", "a member of a set, joined as Embulk's key_to_redis does", {kKeySet}),
      verb("lpush", "an element at the head of a list", {kMember}),
      verb("rpush", "an element at the tail of a list", {kMember}),
      verb("zadd", "a member of a sorted set", {kScore, kMember}),
      verb("geoadd", "a place", {kPlace, kMember}),
      verb("xadd", "an entry of a stream", {kStream, kStored}),
      verb("expire", "a time to live", {kExpiry}),
      verb("del", "delete the key", {}),
      verb("ts.add", "a sample of a time series", {kSeries}),
      verb("ft.sugadd", "a suggestion", {kSuggestion, kScore}),
      verb("noop", "nothing, to check or time the reading", {}),
  };
  return kAll;
}

}  // namespace rdbkit::cli::rft
