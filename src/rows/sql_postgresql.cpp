#include <libpq-fe.h>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "sql.h"

namespace rdbkit::rows {
namespace {

using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

// The numbers of the built-in types, which never change.
constexpr Oid kBytea = 17;

Node::Kind kind_of(Oid type) {
  if (type == 20 || type == 21 || type == 23) return Node::Kind::integer;
  return type == 700 || type == 701 || type == 1700 ? Node::Kind::real : Node::Kind::text;
}

// In libpq's words, where JDBC has others. What it does not know is left out.
std::map<std::string, std::string> settings_of(DatabaseUrl url, const Query& query) {
  std::map<std::string, std::string> settings = {
      {"host", url.host}, {"port", url.port}, {"dbname", url.database}, {"fallback_application_name", "rft"}};
  if (url.take({"ssl"}).value_or("false") != "false") settings["sslmode"] = "verify-full";
  if (const auto name = url.take({"applicationname"})) settings["application_name"] = *name;
  if (const auto seconds = url.take({"connecttimeout"})) settings["connect_timeout"] = *seconds;
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> known(PQconninfoParse("", nullptr),
                                                                           PQconninfoFree);
  for (const PQconninfoOption* option = known.get(); option != nullptr && option->keyword != nullptr;
       ++option) {
    if (const auto value = url.take({option->keyword})) settings[option->keyword] = *value;
  }
  if (!url.parameters.empty())
    query.warn(fmt::format("ignored {} unknown parameter(s) of --url", url.parameters.size()));
  settings.try_emplace("client_encoding", "UTF8");
  return settings;
}

class PostgresqlReader final : public SqlReader {
 public:
  PostgresqlReader(const Query& query, DatabaseUrl url, const Stop& stop) : SqlReader(stop) {
    const std::optional<std::string> schema = url.take({"currentschema"});
    const std::map<std::string, std::string> settings = settings_of(std::move(url), query);
    std::vector<const char*> names;
    std::vector<const char*> values;
    for (const auto& [name, value] : settings) {
      names.push_back(name.c_str());
      values.push_back(value.c_str());
    }
    names.push_back(nullptr);
    connection_.reset(PQconnectdbParams(names.data(), values.data(), 0));
    check(PQstatus(connection_.get()) == CONNECTION_OK);
    PQsetNoticeProcessor(connection_.get(), [](void* /*data*/, const char* /*notice*/) {}, nullptr);
    // It ends with the connection, and so leaves nothing behind in a pooler's.
    check(PQresultStatus(Result(PQexec(connection_.get(), "BEGIN READ ONLY"), PQclear).get()) ==
          PGRES_COMMAND_OK);
    if (schema) set("search_path", *schema);
    if (query.timeout_ms > 0) set("statement_timeout", std::to_string(query.timeout_ms));

    check(PQsendQueryParams(connection_.get(), query.sql.c_str(), 0, nullptr, nullptr, nullptr, nullptr, 0) ==
          1);
    PQsetSingleRowMode(connection_.get());
    first_ = next_result();
    if (const auto status = PQresultStatus(first_.get()); status == PGRES_COPY_OUT || status == PGRES_COPY_IN)
      fail(ErrorKind::usage, "the statement is no query: give the SELECT without COPY");
    for (int column = 0; column < PQnfields(first_.get()); ++column) {
      add_column(PQfname(first_.get(), column));
      types_.push_back(PQftype(first_.get(), column));
    }
  }

 private:
  void check(bool has_succeeded) const {
    if (has_succeeded) return;
    const std::string_view message = PQerrorMessage(connection_.get());
    fail(ErrorKind::refused, "PostgreSQL: {}", std::string(message.substr(0, message.find('\n'))));
  }

  void set(const char* name, const std::string& value) {
    const std::array values = {name, value.c_str()};
    const Result result(PQexecParams(connection_.get(), "SELECT set_config($1, $2, true)", 2, nullptr,
                                     values.data(), nullptr, nullptr, 0),
                        PQclear);
    check(PQresultStatus(result.get()) == PGRES_TUPLES_OK);
  }

  Result next_result() {
    while (PQisBusy(connection_.get()) != 0) {
      static_cast<void>(stop().wait_for(PQsocket(connection_.get()), Stop::Event::readable, Stop::kForever));
      check(PQconsumeInput(connection_.get()) == 1);
    }
    Result result(PQgetResult(connection_.get()), PQclear);
    check(!result || PQresultStatus(result.get()) != PGRES_FATAL_ERROR);
    return result;
  }

  bool fetch() override {
    const Result result = first_ ? std::move(first_) : next_result();
    if (PQresultStatus(result.get()) != PGRES_SINGLE_TUPLE) {
      // An error may follow the last row.
      while (next_result()) {
      }
      return false;
    }
    for (std::size_t column = 0; column < types_.size(); ++column) {
      const auto number = static_cast<int>(column);
      if (PQgetisnull(result.get(), 0, number) != 0) continue;
      const char* const text = PQgetvalue(result.get(), 0, number);
      auto size = static_cast<std::size_t>(PQgetlength(result.get(), 0, number));
      if (types_[column] != kBytea) {
        add_value(column, {text, size}, kind_of(types_[column]));
        continue;
      }
      const std::unique_ptr<unsigned char, decltype(&PQfreemem)> bytes(
          PQunescapeBytea(reinterpret_cast<const unsigned char*>(text), &size), PQfreemem);
      if (!bytes) throw std::bad_alloc();
      add_value(column, {reinterpret_cast<const char*>(bytes.get()), size}, Node::Kind::text);
    }
    return true;
  }

  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  Result first_{nullptr, PQclear};
  std::vector<Oid> types_;
};

}  // namespace

std::unique_ptr<Reader> open_postgresql(const Query& query, DatabaseUrl url, const Stop& stop) {
  return std::make_unique<PostgresqlReader>(query, std::move(url), stop);
}

}  // namespace rdbkit::rows
