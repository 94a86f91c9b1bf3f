#include <mysql.h>
#include <unistd.h>

#include <set>
#include <span>
#include <utility>

#include "rdbkit/base/environment.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/file.h"
#include "sql.h"

namespace rdbkit::rows {
namespace {

Node::Kind kind_of(const MYSQL_FIELD& field) {
  const enum_field_types type = field.type;
  if (type == MYSQL_TYPE_FLOAT || type == MYSQL_TYPE_DOUBLE || type == MYSQL_TYPE_DECIMAL ||
      type == MYSQL_TYPE_NEWDECIMAL)
    return Node::Kind::real;
  return IS_NUM(type) && type != MYSQL_TYPE_TIMESTAMP ? Node::Kind::integer : Node::Kind::text;
}

class MysqlReader final : public SqlReader {
 public:
  MysqlReader(const Query& query, DatabaseUrl url, const Stop& stop)
      : SqlReader(stop), mysql_(mysql_init(nullptr), mysql_close), warn_(query.warn) {
    if (!mysql_) throw std::bad_alloc();
    connect(url);
    if (!url.parameters.empty())
      query.warn(fmt::format("ignored {} unknown parameter(s) of --url", url.parameters.size()));
    check(mysql_query(mysql_.get(), "SET SESSION TRANSACTION READ ONLY") == 0);
    // The server's own setting would cut the result short without a word.
    check(mysql_query(mysql_.get(), "SET SESSION sql_select_limit = 18446744073709551615") == 0);
    // The server waits while the target is slow. Each of the two servers lacks one of the limits.
    mysql_query(mysql_.get(), "SET SESSION net_write_timeout = 86400");
    if (query.timeout_ms > 0 &&
        mysql_query(mysql_.get(),
                    fmt::format("SET SESSION max_statement_time = {} / 1000", query.timeout_ms).c_str()) != 0)
      check(mysql_query(mysql_.get(),
                        fmt::format("SET SESSION max_execution_time = {}", query.timeout_ms).c_str()) == 0);
    check(mysql_real_query(mysql_.get(), query.sql.data(), query.sql.size()) == 0);
    result_ = mysql_use_result(mysql_.get());
    check(mysql_errno(mysql_.get()) == 0);
    if (result_ == nullptr) return;
    for (const MYSQL_FIELD& field : std::span(mysql_fetch_fields(result_), mysql_num_fields(result_)))
      kinds_.push_back(kind_of(field));
  }
  MysqlReader(const MysqlReader&) = delete;
  MysqlReader& operator=(const MysqlReader&) = delete;
  // Freeing a result reads all the rest of it, unless the link is shut first.
  ~MysqlReader() override {
    if (result_ == nullptr) return;
    mariadb_cancel(mysql_.get());
    mysql_free_result(result_);
  }

  void name_columns() {
    for (unsigned index = 0; index < kinds_.size(); ++index)
      add_column(mysql_fetch_field_direct(result_, index)->name);
  }

 private:
  void check(bool has_succeeded) const {
    stop().check();
    if (!has_succeeded)
      fail(ErrorKind::refused, "MySQL error {}: {}", mysql_errno(mysql_.get()),
           std::string(mysql_error(mysql_.get())));
  }

  void set_tls(DatabaseUrl& url) {
    const auto flag = [&](std::initializer_list<const char*> names) -> std::optional<bool> {
      const std::string word = lower_case(url.take(names).value_or(""));
      if (word.empty()) return std::nullopt;
      if (word == "true" || word == "yes" || word == "1") return true;
      if (word == "false" || word == "no" || word == "0") return false;
      fail(ErrorKind::usage, "the URL's {} must be true or false", std::string(*names.begin()));
    };
    const std::string mode = lower_case(url.take({"sslmode", "ssl-mode"}).value_or(""));
    const bool is_unchecked = mode == "required" || mode == "trust" || mode == "preferred";
    if (!mode.empty() && !is_unchecked && !mode.starts_with("verify") && !mode.starts_with("disable"))
      fail(ErrorKind::usage,
           "the URL's sslMode must be one of disabled, preferred, required, verify-ca, verify-full");
    const bool is_switched_on = flag({"ssl", "usessl", "requiressl"}).value_or(false);
    const std::optional<bool> asks_to_verify = flag({"verifyservercertificate"});

    const auto set_file = [&](mysql_option option, std::initializer_list<const char*> names) {
      const auto path = url.take(names);
      return path && mysql_options(mysql_.get(), option, path->c_str()) == 0;
    };
    const bool has_authority = set_file(MYSQL_OPT_SSL_CA, {"ssl-ca", "sslca", "serversslcert"});
    set_file(MYSQL_OPT_SSL_CERT, {"ssl-cert", "sslcert"});
    set_file(MYSQL_OPT_SSL_KEY, {"ssl-key", "sslkey"});
    const my_bool on = 1;
    needs_tls_ = is_switched_on || asks_to_verify.value_or(false) || has_authority ||
                 mode.starts_with("verify") || (is_unchecked && mode != "preferred");
    // Despite its name, this one goes on without TLS if the server has none.
    if (needs_tls_ || mode == "preferred") mysql_options(mysql_.get(), MYSQL_OPT_SSL_ENFORCE, &on);
    if (mode.starts_with("verify") || asks_to_verify.value_or(needs_tls_ && !is_unchecked))
      mysql_options(mysql_.get(), MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &on);
  }

  void connect(DatabaseUrl& url) {
    constexpr unsigned kConnectSeconds = 60;
    const unsigned off = 0;
    const unsigned tcp = MYSQL_PROTOCOL_TCP;
    if (url.host.contains(',')) fail(ErrorKind::usage, "a MySQL URL takes one host");
    // The tarball bundles the client's authentication plug-ins, which MySQL 8 needs by default.
    const std::string plugin_directory = io::installed_path("lib/rdbkit/runtime/mariadb");
    if (!environment("MARIADB_PLUGIN_DIR") && ::access(plugin_directory.c_str(), R_OK) == 0)
      mysql_options(mysql_.get(), MYSQL_PLUGIN_DIR, plugin_directory.c_str());
    mysql_options(mysql_.get(), MYSQL_READ_DEFAULT_GROUP, "rft");
    if (const auto path = url.take({"defaults-file"}))
      mysql_options(mysql_.get(), MYSQL_READ_DEFAULT_FILE, path->c_str());
    mysql_options(mysql_.get(), MYSQL_OPT_CONNECT_TIMEOUT, &kConnectSeconds);
    // A server could otherwise ask for any of our files.
    mysql_options(mysql_.get(), MYSQL_OPT_LOCAL_INFILE, &off);
    set_tls(url);
    const auto socket = url.take({"socket", "unix_socket", "localsocket"});
    if (!socket && !url.port.empty()) mysql_options(mysql_.get(), MYSQL_OPT_PROTOCOL, &tcp);
    const auto user = url.take({"user"});
    const auto password = url.take({"password"});
    const auto unless_empty = [](const std::string& text) { return text.empty() ? nullptr : text.c_str(); };
    check(mysql_real_connect(mysql_.get(), socket ? "localhost" : unless_empty(url.host),
                             user ? user->c_str() : nullptr, password ? password->c_str() : nullptr,
                             unless_empty(url.database), parse_number<unsigned>(url.port).value_or(0),
                             socket ? socket->c_str() : nullptr, CLIENT_MULTI_RESULTS) != nullptr);
    if (needs_tls_ && mysql_get_ssl_cipher(mysql_.get()) == nullptr)
      fail(ErrorKind::refused, "the URL asks for TLS, but the MySQL server has none");
    check(mysql_set_character_set(mysql_.get(), "utf8mb4") == 0);
  }

  bool fetch() override {
    const char* const* const values = mysql_fetch_row(result_);
    if (values == nullptr) return finish();
    const unsigned long* const sizes = mysql_fetch_lengths(result_);
    for (std::size_t column = 0; column < kinds_.size(); ++column) {
      if (values[column] != nullptr) add_value(column, {values[column], sizes[column]}, kinds_[column]);
    }
    return true;
  }

  // An error may follow the last row, and a procedure's status follows its result.
  bool finish() {
    check(mysql_errno(mysql_.get()) == 0);
    mysql_free_result(std::exchange(result_, nullptr));
    for (int status = 0; (status = mysql_next_result(mysql_.get())) >= 0;) {
      check(status == 0);
      if (mysql_field_count(mysql_.get()) > 0)
        fail(ErrorKind::unsupported, "the query returns a second set of rows");
    }
    if (mysql_warning_count(mysql_.get()) > 0) read_warnings();
    return false;
  }

  // That a value was cut short, or became NULL for its size, is only a warning to the server.
  void read_warnings() {
    check(mysql_query(mysql_.get(), "SHOW WARNINGS") == 0);
    const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> warnings(mysql_store_result(mysql_.get()),
                                                                            mysql_free_result);
    check(warnings && mysql_num_fields(warnings.get()) == 3);
    std::set<std::string> codes;
    while (const char* const* const warning = mysql_fetch_row(warnings.get())) {
      const std::string code = warning[1];
      const std::string text = fmt::format("MySQL warning {}: {}", code, warning[2]);
      if (code == "1260" || code == "1301")
        fail(ErrorKind::loss, "{}; raise the server's {}", text,
             std::string(code == "1260" ? "group_concat_max_len" : "max_allowed_packet"));
      if (codes.insert(code).second) warn_(text);
    }
  }

  std::unique_ptr<MYSQL, decltype(&mysql_close)> mysql_;
  std::function<void(const std::string&)> warn_;
  MYSQL_RES* result_ = nullptr;
  std::vector<Node::Kind> kinds_;
  bool needs_tls_ = false;
};

}  // namespace

std::unique_ptr<Reader> open_mysql(const Query& query, DatabaseUrl url, const Stop& stop) {
  auto reader = std::make_unique<MysqlReader>(query, std::move(url), stop);
  reader->name_columns();
  return reader;
}

}  // namespace rdbkit::rows
