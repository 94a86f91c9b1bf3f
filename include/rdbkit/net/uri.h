#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rdbkit::net {

struct Endpoint {
  /// A name or an address; with port 0, the path of a Unix socket.
  std::string host;
  std::uint16_t port = 0;

  /// `host`, `host:port` or `[::1]:port`; nullopt if it is none of those.
  [[nodiscard]] static std::optional<Endpoint> parse(std::string_view text, std::uint16_t default_port);
  [[nodiscard]] std::string name() const;
};

struct Credentials {
  std::optional<std::string> user;
  std::optional<std::string> password;
};

struct TlsSettings {
  enum class Verify : std::uint8_t { full, ca, no };

  Verify verify = Verify::full;
  /// PEM files.
  std::string cacert;
  std::string cert;
  std::string key;
  std::string key_password;
  /// The name to announce and to expect, in place of the host's.
  std::string sni;
  /// A PKCS#12 file: its key identifies us, and its certificates are trusted.
  std::string keystore_path;
  std::string keystore_password;
  /// Whether the system's authorities are trusted beside a keystore's.
  bool trusts_system = true;
};

/// What a job does when a `redis://` source turns out to be one of a cluster's several shards.
enum class SingleShardPolicy : std::uint8_t {
  accept_own_address,  ///< reads it with a warning, unless the host name may lead to any node
  reject,
  accept,
};

/// How to talk to the servers behind one URI.
struct LinkSettings {
  Credentials credentials;
  /// The environment variable that can hold the password, for advice.
  std::string password_variable;
  /// For CLIENT LIST.
  std::string client_name;
  bool uses_tls = false;
  TlsSettings tls;
  /// 0 is no limit.
  std::chrono::milliseconds connect_timeout{60'000};
  std::chrono::milliseconds read_timeout{60'000};
  int send_buffer_bytes = 0;
  int receive_buffer_bytes = 0;
  /// Failed attempts in a row before giving up; 0 or less is no limit.
  std::int64_t attempts = 5;
  std::chrono::milliseconds retry_interval{1000};
  /// Told why an attempt has failed, if another follows. It is called from any thread.
  std::function<void(std::string_view cause)> on_retry = [](std::string_view /*cause*/) {};

  /// From an announced `host` or `host:port` to the one to use. Port 0 keeps the announced port.
  std::map<std::string, Endpoint> address_map;
  bool reads_from_replica = false;
  SingleShardPolicy single_shard = SingleShardPolicy::accept_own_address;
  /// Whether the filters exclude every database but 0, so that a scan does not have to list the others.
  bool reads_only_db_zero = false;
  bool scans = false;
  std::uint64_t scan_step = 512;
  std::string psync_command = "PSYNC";
  std::uint64_t max_bytes_per_second = 0;
  std::uint64_t max_keys_per_second = 0;
  /// For a job that follows the stream: where to begin, in place of a snapshot, or whether to pass over that.
  std::string start_replid;
  std::int64_t start_offset = -1;
  std::int64_t start_db = -1;
  bool discards_snapshot = false;

  /// Where to find a server that a cluster, a sentinel or a master has announced.
  [[nodiscard]] std::optional<Endpoint> mapped(const Endpoint& announced) const;
};

struct Uri {
  enum class Topology : std::uint8_t { single, sentinel, cluster };

  Topology topology = Topology::single;
  /// The server, or the sentinels or cluster nodes to ask.
  std::vector<Endpoint> endpoints;
  std::string master_name;
  Credentials sentinel_credentials;
  LinkSettings link;
  std::vector<std::string> warnings;
};

/// One `name=value` after the `?` of a URL.
struct Parameter {
  /// In lower case.
  std::string name;
  std::string value;
};

/// Cuts the query off `url`, and decodes it. Throws a usage Error if it is the rest of a password.
[[nodiscard]] std::vector<Parameter> take_query(std::string_view& url, std::string_view separators = "&");

/// Whether `text` has a scheme, and so is no path.
[[nodiscard]] bool is_uri(std::string_view text);
/// The path that `redis:///path` stands for; nullopt for any other text.
[[nodiscard]] std::optional<std::string> file_path_of(std::string_view uri);

/// What the URI does not set comes from `defaults`. Throws a usage Error, which repeats no secret.
[[nodiscard]] Uri parse_uri(std::string_view text, const LinkSettings& defaults);

}  // namespace rdbkit::net
