#include <fcntl.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <filesystem>
#include <utility>

#include "../signals.h"
#include "rdbkit/base/text.h"
#include "rdbkit/cli/shared_options.h"
#include "rdbkit/io/file.h"
#include "settings.h"

namespace rdbkit::cli::rft {
namespace {

// What RIOT's URIs say beyond those of rdbkit, as the options that mean the same.
struct Translated {
  std::string uri;
  Arguments::Values options;
};

// Lettuce takes a lone word before the @ for the password, and the login of a sentinel URI for the master's.
void translate_login(std::string& authority, bool is_for_master, Translated& result) {
  const std::size_t end = authority.rfind('@');
  if (end == std::string::npos) return;
  const std::string login = authority.substr(0, end);
  const std::size_t colon = login.find(':');
  if (colon != std::string::npos && !is_for_master) return;
  if (colon != std::string::npos && colon > 0)
    result.options["user"] = {percent_decoded(login.substr(0, colon))};
  result.options["pass"] = {percent_decoded(login.substr(colon + 1))};
  authority.erase(0, end + 1);
}

Translated translate(std::string text) {
  Translated result;
  if (!net::is_uri(text)) text.insert(0, "redis://");
  std::string scheme = lower_case(text.substr(0, text.find("://")));
  text.erase(0, scheme.size() + 3);
  if (scheme == "redis-socket") scheme = "redis+unix";
  if (scheme == "rediss-sentinel") scheme = "redis-sentinels";
  std::string master;
  if (const std::size_t hash = text.rfind('#');
      scheme.starts_with("redis-sentinel") && hash != std::string::npos) {
    master = text.substr(hash + 1);
    text.resize(hash);
  }
  std::string_view address = text;
  std::string query;
  for (const auto& [name, value] : net::take_query(address, "&;")) {
    static const std::map<std::string, std::string_view> kOptions = {
        {"timeout", "timeout"}, {"clientname", "client"}, {"database", "db"}, {"verifypeer", "tls-verify"}};
    if (kOptions.contains(name)) {
      result.options[kOptions.at(name)] = {value};
    } else if (name == "sentinelmasterid") {
      master = percent_encoded(value);
    } else {
      query += fmt::format("{}={}&", percent_encoded(name), percent_encoded(value));
    }
  }
  std::string authority(address.substr(0, address.find('/')));
  std::string path(address.substr(authority.size()));
  if (scheme != "redis+unix" && path.size() > 1 && parse_number<std::uint32_t>(path.substr(1)))
    result.options["db"] = {std::exchange(path, "").substr(1)};
  translate_login(authority, !master.empty(), result);
  result.uri =
      fmt::format("{}://{}{}?{}{}", scheme, authority, path, query, master.empty() ? "" : "master=" + master);
  return result;
}

std::string uri_text(const Arguments& arguments, const net::Endpoint& usual) {
  if (const auto uri = arguments.value("uri")) {
    if (arguments.has("host") || arguments.has("port") || arguments.has("socket"))
      fail(ErrorKind::usage, "--uri names the server, so --host, --port and --socket cannot");
    return *uri;
  }
  if (const auto socket = arguments.value("socket"))
    return "redis+unix://" + percent_encoded(std::filesystem::absolute(*socket).string(), "/");
  const std::uint64_t port = arguments.number("port").value_or(usual.port);
  if (port == 0 || port > UINT16_MAX) fail_value("port", std::to_string(port), "a port");
  return "redis://" +
         net::Endpoint{arguments.value("host").value_or(usual.host), static_cast<std::uint16_t>(port)}.name();
}

// getpass would ignore Ctrl-C.
std::string asked_password(const std::string& server) {
  const io::File terminal(::open("/dev/tty", O_RDWR | O_CLOEXEC), "the terminal");
  termios usual{};
  if (::isatty(STDERR_FILENO) == 0 || ::tcgetattr(terminal.descriptor(), &usual) != 0)
    fail(ErrorKind::usage, "--pass has no value, and there is no terminal to ask for it");
  termios silent = usual;
  silent.c_lflag &= ~tcflag_t{ECHO};
  ::tcsetattr(terminal.descriptor(), TCSAFLUSH, &silent);
  terminal.write(fmt::format("Password for {}: ", server));

  std::string line(4096, 0);
  pollfd typed = {terminal.descriptor(), POLLIN, 0};
  bool has_come = false;
  while (!has_come && SignalGuard::caught() == 0) has_come = ::poll(&typed, 1, 100) > 0;
  line.resize(has_come ? terminal.read(line.data(), line.size()) : 0);
  ::tcsetattr(terminal.descriptor(), TCSAFLUSH, &usual);
  terminal.write("\n");
  if (!has_come) fail(ErrorKind::interrupted, "interrupted");
  return line.substr(0, line.find('\n'));
}

void apply(const Arguments& options, Server& server) {
  using Verify = net::TlsSettings::Verify;
  net::LinkSettings& link = server.uri.link;
  if (const auto db = options.value("db")) server.db = static_cast<std::uint32_t>(parse_db("db", *db));
  if (const auto user = options.value("user")) link.credentials.user = user;
  if (const auto password = options.value("pass"))
    link.credentials.password =
        password->empty() ? asked_password(server.uri.endpoints.front().name()) : *password;
  if (const auto timeout = options.milliseconds("timeout"))
    link.connect_timeout = link.read_timeout = std::chrono::milliseconds(*timeout);
  link.client_name = options.value("client").value_or(link.client_name);
  link.attempts =
      options.has("no-auto-reconnect")
          ? 1
          : static_cast<std::int64_t>(
                options.number("retry-limit").value_or(static_cast<std::uint64_t>(link.attempts)));

  link.uses_tls = link.uses_tls || options.has("tls");
  link.tls.cacert = options.value("cacert").value_or(link.tls.cacert);
  link.tls.cert = options.value("cert").value_or(link.tls.cert);
  link.tls.key = options.value("key").value_or(link.tls.key);
  link.tls.key_password = options.value("key-pass").value_or("");
  if (options.has("tls-verify"))
    link.tls.verify = static_cast<Verify>(options.choice("tls-verify", {"full", "ca", "none"}));
  if (options.has("insecure")) link.tls.verify = Verify::no;
}

}  // namespace

Server server_of(Session& session, Side side, const net::Endpoint& usual) {
  const Arguments& arguments = session.arguments();
  Translated translated = translate(uri_text(arguments, usual));
  Server server = {server_uri(translated.uri, side, session), std::nullopt};
  for (const std::string& warning : server.uri.warnings) session.warn(warning);
  apply({std::move(translated.options), {}}, server);
  apply(arguments, server);
  const net::LinkSettings& link = server.uri.link;
  if (!link.uses_tls && !(link.tls.cacert.empty() && link.tls.cert.empty()))
    fail(ErrorKind::usage, "a certificate is named, but not --tls");
  if (arguments.has("cluster") && server.uri.topology == net::Uri::Topology::single)
    server.uri.topology = net::Uri::Topology::cluster;
  return server;
}

}  // namespace rdbkit::cli::rft
