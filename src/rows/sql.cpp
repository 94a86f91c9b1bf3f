#include "sql.h"

#include <algorithm>
#include <utility>

#include "json.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/net/uri.h"

namespace rdbkit::rows {
namespace {

[[noreturn]] void fail_form() {
  fail(ErrorKind::usage,
       "--url must be mysql://, mariadb:// or postgresql://HOST[:PORT]/DATABASE, or sqlite:PATH; in a "
       "password, write / as %2F and ? as %3F");
}

std::string_view after_prefix(std::string_view text, std::string_view prefix) {
  return text.substr(lower_case(text).starts_with(prefix) ? prefix.size() : 0);
}

void read_hosts(std::string_view hosts, DatabaseUrl& url) {
  for (bool is_first = true; const std::string_view host : split(hosts, ",")) {
    const auto endpoint = net::Endpoint::parse(host, 0);
    if (!endpoint) fail_form();
    const std::string comma = std::exchange(is_first, false) ? "" : ",";
    url.host += comma + percent_decoded(endpoint->host);
    url.port += comma + (endpoint->port == 0 ? "" : std::to_string(endpoint->port));
  }
}

// `text` follows the scheme's colon.
DatabaseUrl parse_url(std::string_view text, const Query& query) {
  DatabaseUrl url;
  for (const auto& [name, value] : net::take_query(text)) url.parameters[name] = value;
  if (text.starts_with("//")) {
    const std::string_view authority = text.substr(2, text.find('/', 2) - 2);
    const std::size_t hosts_at = authority.rfind('@') + 1;
    const std::string_view login = authority.substr(0, std::max<std::size_t>(hosts_at, 1) - 1);
    if (const std::string_view user = login.substr(0, login.find(':')); !user.empty())
      url.parameters["user"] = percent_decoded(user);
    if (login.contains(':')) url.parameters["password"] = percent_decoded(login.substr(login.find(':') + 1));
    read_hosts(authority.substr(hosts_at), url);
    text.remove_prefix(std::min(text.size(), authority.size() + 3));
  }
  if (text.contains('@')) fail_form();
  url.database = percent_decoded(text);
  if (query.user) url.parameters["user"] = *query.user;
  if (query.password) url.parameters["password"] = *query.password;
  return url;
}

}  // namespace

std::optional<std::string> DatabaseUrl::take(std::initializer_list<const char*> names) {
  std::optional<std::string> value;
  for (const char* name : names) {
    if (const auto entry = parameters.extract(name)) value = entry.mapped();
  }
  return value;
}

std::optional<std::string> sqlite_path(std::string_view url) {
  url = after_prefix(url, "jdbc:");
  const std::string_view path = after_prefix(url, "sqlite:");
  return path == url ? std::nullopt : std::optional<std::string>(after_prefix(path, "//"));
}

std::unique_ptr<Reader> open_query(const Query& query, const Stop& stop) {
  if (const auto path = sqlite_path(query.url)) return open_sqlite(query, *path, stop);
  std::string_view url = after_prefix(query.url, "jdbc:");
  if (!url.contains(':')) fail_form();
  const std::string scheme = lower_case(url.substr(0, url.find(':')));
  url.remove_prefix(scheme.size() + 1);
  if (scheme == "mysql" || scheme == "mariadb") return open_mysql(query, parse_url(url, query), stop);
  if (scheme == "postgresql" || scheme == "postgres")
    return open_postgresql(query, parse_url(url, query), stop);
  fail_form();
}

void SqlReader::add_column(std::string_view name) {
  if (std::ranges::contains(names_, name))
    fail(ErrorKind::usage, "the query has two columns named \"{}\"; rename one with AS", printable_key(name));
  names_.emplace_back(name);
  padded_names_.push_back(arena_.store(name));
}

void SqlReader::add_value(std::size_t column, std::string_view text, Node::Kind kind) {
  if (kind != Node::Kind::text && json_number_kind(text) == Node::Kind::text) kind = Node::Kind::text;
  row_->add(padded_names_[column], rows_->arena.store(text), kind);
  bytes_ += text.size();
}

bool SqlReader::next(Rows& rows) {
  constexpr std::size_t kMostValues = 16384;
  stop_.check();
  if (names_.empty()) fail(ErrorKind::usage, "the statement is no query: it returns no columns");
  rows_ = &rows;
  for (const std::uint64_t before = bytes_;
       !has_ended_ && rows.size() * names_.size() < kMostValues && bytes_ - before < limits::kBatchBytes;) {
    row_ = &rows.add(++count_);
    has_ended_ = !fetch();
    if (has_ended_) rows.drop_last();
  }
  return rows.size() > 0;
}

}  // namespace rdbkit::rows
