#include "metrics.h"

#include "rdbkit/io/file.h"

namespace rdbkit::cli {
namespace {

std::vector<metrics::Metric> metrics_of(Measurements measurements) {
  using enum metrics::Metric;
  if (measurements == Measurements::memory)
    return {total_memory, db_keys, db_expiring_keys, type_keys, type_memory, big_key};
  return {sent, confirmed, reconnects, failures, lag_bytes, lag_ms};
}

std::unique_ptr<metrics::Gateway> chosen_gateway(const Conf& conf) {
  const std::string_view name = conf.choice("metric_gateway", {"none", "log", "influxdb"});
  if (name == "none") return nullptr;
  if (name == "log")
    return metrics::open_log(
        conf.text("metric_log_file").value_or(io::installed_path("log/redis-rdb-metric.log")));
  auto gateway =
      metrics::open_influx({.uri = conf.text("metric_uri").value_or("http://localhost:8086"),
                            .user = conf.text("metric_user").value_or("redis_rdb_cli"),
                            .password = conf.text("metric_pass").value_or("redis_rdb_cli"),
                            .database = conf.text("metric_database").value_or("redis_rdb_cli"),
                            .retention_policy = conf.text("metric_retention_policy").value_or("30days")});
  // It may hold a password, so it is not repeated.
  if (!gateway)
    fail(ErrorKind::config,
         "metric_uri must be http[s]://HOST[:PORT][/PATH]; the login goes in metric_user and metric_pass");
  return gateway;
}

}  // namespace

std::unique_ptr<metrics::Reporter> report_metrics(Session& session, Measurements measurements) {
  auto gateway = chosen_gateway(session.conf());
  if (!gateway) return nullptr;
  return std::make_unique<metrics::Reporter>(session.enable_board(), std::move(gateway),
                                             session.conf().text("metric_instance").value_or("instance0"),
                                             metrics_of(measurements),
                                             [&session](const std::string& text) { session.warn_now(text); });
}

}  // namespace rdbkit::cli
