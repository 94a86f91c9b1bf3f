#include "rdbkit/net/uri.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <climits>

#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/file.h"

namespace rdbkit::net {
namespace {

using Topology = Uri::Topology;

struct Scheme {
  std::string_view name;
  Topology topology;
  bool uses_tls;
  std::uint16_t default_port;
};

constexpr auto kSchemes = std::to_array<Scheme>({
    {"redis", Topology::single, false, 6379},
    {"rediss", Topology::single, true, 6379},
    {"redis+unix", Topology::single, false, 0},
    {"redis-sentinel", Topology::sentinel, false, 26379},
    {"redis-sentinels", Topology::sentinel, true, 26379},
    {"redis-cluster", Topology::cluster, false, 6379},
    {"rediss-cluster", Topology::cluster, true, 6379},
});

// redis-rdb-cli's names for what has no counterpart here.
constexpr auto kWithoutEffect = std::to_array<std::string_view>(
    {"buffersize", "verbose", "asynccachedbytes", "heartbeatperiod", "usedefaultexceptionlistener"});

[[noreturn]] void fail_form() {
  fail(ErrorKind::usage, "a URI has no valid host and port; in a password, write / as %2F and ? as %3F");
}

class Query {
 public:
  Query(const std::vector<Parameter>& parameters, std::vector<std::string>& warnings) : warnings_(warnings) {
    for (const auto& [name, value] : parameters) {
      if (!value.empty()) values_[name] = value;
    }
  }

  std::optional<std::string> take(std::string_view name) {
    const auto entry = values_.extract(lower_case(name));
    return entry ? std::optional(entry.mapped()) : std::nullopt;
  }
  template <typename Text>
  void read_text(std::string_view name, Text& setting) {
    if (const auto value = take(name)) setting = *value;
  }
  template <typename Number>
  void read_number(std::string_view name, Number& setting, std::int64_t least = 0,
                   std::int64_t most = INT_MAX) {
    const auto value = take(name);
    const auto number = parse_number<std::int64_t>(value.value_or(""));
    if (number && *number >= least && *number <= most) {
      setting = static_cast<Number>(*number);
    } else if (value) {
      warnings_.push_back(fmt::format("ignored the URI's {}, which is not a number from {}", name, least));
    }
  }
  /// The position of the value among `choices`.
  std::optional<std::size_t> choice(std::string_view name, std::initializer_list<std::string_view> choices) {
    const auto value = take(name);
    if (!value) return std::nullopt;
    const auto* match = std::ranges::find(choices, lower_case(*value));
    if (match == choices.end())
      fail(ErrorKind::usage, "the URI's {} must be one of {}", name,
           fmt::to_string(fmt::join(choices, ", ")));
    return static_cast<std::size_t>(match - choices.begin());
  }
  void read_flag(std::string_view name, bool& setting) {
    if (const auto position = choice(name, {"no", "yes", "false", "true"})) setting = *position % 2 == 1;
  }

  void warn_of_the_rest() {
    for (const std::string_view name : kWithoutEffect) take(name);
    // A name may be the tail of a password with an unencoded `&`, so it is not repeated.
    if (!values_.empty())
      warnings_.push_back(fmt::format("ignored {} unknown parameter(s) of a URI", values_.size()));
  }

 private:
  std::map<std::string, std::string> values_;
  std::vector<std::string>& warnings_;
};

void read_query(Query& query, Uri& uri) {
  LinkSettings& link = uri.link;
  if (const auto path = query.take("passwordFile")) {
    const std::string text = io::read_small_file(*path, limits::kMiB);
    link.credentials.password = text.substr(0, text.find_first_of("\r\n"));
  }
  query.read_text("authUser", link.credentials.user);
  query.read_text("authPassword", link.credentials.password);
  query.read_text("master", uri.master_name);

  query.read_text("replId", link.start_replid);
  query.read_number("replOffset", link.start_offset, -1, INT64_MAX);
  query.read_number("replStreamDB", link.start_db, -1);
  query.read_flag("discardRdbEvent", link.discards_snapshot);

  query.read_flag("ssl", link.uses_tls);
  query.read_text("cacert", link.tls.cacert);
  query.read_text("cert", link.tls.cert);
  query.read_text("key", link.tls.key);
  query.read_text("sni", link.tls.sni);
  if (const auto verify = query.choice("verify", {"full", "ca", "no"})) {
    link.tls.verify = static_cast<TlsSettings::Verify>(*verify);
  }

  query.read_number("connectionTimeout", link.connect_timeout);
  query.read_number("readTimeout", link.read_timeout);
  query.read_number("sendBufferSize", link.send_buffer_bytes);
  query.read_number("receiveBufferSize", link.receive_buffer_bytes);
  query.read_number("retries", link.attempts, INT_MIN);
  query.read_number("retryTimeInterval", link.retry_interval);
  query.read_number("rateLimit", link.max_bytes_per_second);
  query.read_flag("enableScan", link.scans);
  query.read_number("scanStep", link.scan_step, 1);
  query.read_text("psyncCommand", link.psync_command);
  if (const auto from = query.choice("readFrom", {"master", "replica"})) link.reads_from_replica = *from == 1;
  query.warn_of_the_rest();
}

void read_user_info(std::string_view text, Credentials& credentials) {
  const std::size_t colon = std::min(text.size(), text.find(':'));
  if (colon > 0) credentials.user = percent_decoded(text.substr(0, colon));
  if (colon + 1 < text.size()) credentials.password = percent_decoded(text.substr(colon + 1));
}

void read_address(const Scheme& scheme, std::string_view hosts, std::string_view path, Uri& uri) {
  if (scheme.default_port == 0) {
    if (!hosts.empty() || path.size() < 2)
      fail(ErrorKind::usage, "a socket's URI needs three slashes and a path");
    uri.endpoints.push_back({percent_decoded(path), 0});
    return;
  }
  for (const std::string_view host : split(hosts, ",")) {
    const std::optional<Endpoint> endpoint = Endpoint::parse(host, scheme.default_port);
    if (!endpoint || endpoint->port == 0) fail_form();
    uri.endpoints.push_back(*endpoint);
  }
  if (uri.endpoints.empty() || path.contains('@')) fail_form();
  if (uri.endpoints.size() > 1 && scheme.topology == Topology::single) {
    fail(ErrorKind::usage, "only the URI of sentinels or of a cluster takes several hosts");
  }
  if (!path.empty() && path != "/" && path != "/0") {
    fail(ErrorKind::usage, "a URI cannot choose a database: select one with -d, or move it with --map-db");
  }
}

}  // namespace

std::optional<Endpoint> Endpoint::parse(std::string_view text, std::uint16_t default_port) {
  const bool bracketed = text.starts_with('[');
  const std::size_t end = std::min(text.size(), text.find(bracketed ? ']' : ':'));
  const std::string_view host = bracketed ? text.substr(1, end - 1) : text.substr(0, end);
  const std::string_view rest = text.substr(std::min(text.size(), end + (bracketed ? 1 : 0)));
  const auto port = rest.empty() ? default_port : parse_number<std::uint16_t>(rest.substr(1));
  if (host.empty() || !port || (!rest.empty() && rest.front() != ':')) return std::nullopt;
  return Endpoint{std::string(host), *port};
}

std::string Endpoint::name() const {
  if (port == 0) return host;
  return !host.contains(':') ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

std::optional<Endpoint> LinkSettings::mapped(const Endpoint& announced) const {
  auto entry = address_map.find(announced.name());
  if (entry == address_map.end()) entry = address_map.find(announced.host);
  if (entry == address_map.end()) return std::nullopt;
  return Endpoint{entry->second.host, entry->second.port != 0 ? entry->second.port : announced.port};
}

bool is_uri(std::string_view text) {
  const std::size_t end = text.find("://");
  return end != std::string_view::npos && end < text.find('/');
}

std::vector<Parameter> take_query(std::string_view& url, std::string_view separators) {
  const std::size_t query_at = url.find('?');
  if (query_at == std::string_view::npos) return {};
  std::vector<Parameter> parameters;
  for (const std::string_view pair : split(url.substr(query_at + 1), separators)) {
    const std::string_view name = pair.substr(0, pair.find('='));
    if (name.contains('@')) fail_form();
    parameters.push_back({lower_case(percent_decoded(name)),
                          percent_decoded(pair.substr(std::min(pair.size(), name.size() + 1)))});
  }
  url = url.substr(0, query_at);
  return parameters;
}

std::optional<std::string> file_path_of(std::string_view uri) {
  constexpr std::string_view kPrefix = "redis:///";
  if (!lower_case(uri).starts_with(kPrefix)) return std::nullopt;
  return percent_decoded(uri.substr(0, uri.find('?')).substr(kPrefix.size() - 1));
}

Uri parse_uri(std::string_view text, const LinkSettings& defaults) {
  const std::string name = lower_case(text.substr(0, text.find("://")));
  const auto* scheme = std::ranges::find(kSchemes, name, &Scheme::name);
  if (scheme == kSchemes.end() || !is_uri(text)) {
    fail(
        ErrorKind::usage,
        "a URI's scheme must be redis, rediss, redis+unix, redis-sentinel, redis-sentinels, redis-cluster or "
        "rediss-cluster");
  }
  text.remove_prefix(name.size() + 3);
  const std::vector<Parameter> parameters = take_query(text, "&;");
  const std::size_t path_at = std::min(text.size(), text.find('/'));
  const std::string_view authority = text.substr(0, path_at);
  const std::size_t hosts_at = authority.rfind('@') + 1;

  Uri uri;
  uri.topology = scheme->topology;
  uri.link = defaults;
  read_address(*scheme, authority.substr(hosts_at), text.substr(path_at), uri);
  Query query(parameters, uri.warnings);
  read_query(query, uri);
  uri.link.uses_tls = uri.link.uses_tls || scheme->uses_tls;
  if (hosts_at > 0) {
    read_user_info(authority.substr(0, hosts_at - 1),
                   uri.topology == Topology::sentinel ? uri.sentinel_credentials : uri.link.credentials);
  }

  if (uri.topology == Topology::sentinel && uri.master_name.empty()) {
    fail(ErrorKind::usage, "the URI of sentinels needs ?master=NAME");
  }
  // Otherwise the password would travel in the clear, where the user believes that it does not.
  if (!uri.link.uses_tls && !(uri.link.tls.cacert.empty() && uri.link.tls.cert.empty())) {
    fail(ErrorKind::usage, "the URI names a certificate, but its scheme has no TLS: use rediss");
  }
  return uri;
}

}  // namespace rdbkit::net
