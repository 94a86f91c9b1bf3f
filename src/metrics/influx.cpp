#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "http_post.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/file.h"
#include "rdbkit/metrics/reporter.h"

namespace rdbkit::metrics {
namespace {

// What a tag can hold: no line break, no backslash before a separator, and not nothing.
std::string tag_value(std::string_view text) {
  std::string spelled;
  for (const char letter : text) spelled += letter == '\\' ? std::string("\\x5c") : std::string(1, letter);
  return text.empty() ? "\"\"" : printable(spelled);
}

// redis-rdb-cli writes 10.0.0.1:6379 as <10_0_0_1_6379>.
std::string endpoint_tag(std::string address) {
  std::ranges::replace_if(address, [](char letter) { return letter == '.' || letter == ':'; }, '_');
  return '<' + address + '>';
}

class Influx final : public Gateway {
 public:
  explicit Influx(InfluxSettings settings) : settings_(std::move(settings)) {}

  void forget(const std::string& instance, std::span<const Metric> metrics) override {
    std::vector<std::string_view> names;
    for (const Metric metric : metrics) names.push_back(info_of(metric).influx_name);
    const std::string query = fmt::format("DROP SERIES FROM {} WHERE instance = '{}'", fmt::join(names, ", "),
                                          backslashed(tag_value(instance), "\\'"));
    post("query", "", "q=" + percent_encoded(query));
  }

  void write(const std::string& lines) override {
    post("write", "&precision=ms&rp=" + percent_encoded(settings_.retention_policy), lines);
  }

 private:
  void post(std::string_view path, std::string_view options, const std::string& body) const {
    const std::string& uri = settings_.uri;
    const std::string url = fmt::format("{}{}{}?db={}{}", uri, uri.ends_with('/') ? "" : "/", path,
                                        percent_encoded(settings_.database), options);
    send({url, settings_.user, settings_.password, body}, "InfluxDB at " + uri);
  }

  InfluxSettings settings_;
};

class Log final : public Gateway {
 public:
  explicit Log(std::string path) : path_(std::move(path)) {}

  void write(const std::string& lines) override {
    std::error_code shows_when_opening;
    std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), shows_when_opening);
    io::File::open(path_, O_WRONLY | O_CREAT | O_APPEND).write(lines);
  }

 private:
  std::string path_;
};

}  // namespace

std::unique_ptr<Gateway> open_influx(const InfluxSettings& settings) {
  const std::string& uri = settings.uri;
  if ((!uri.starts_with("http://") && !uri.starts_with("https://")) ||
      uri.find_first_of("@? ") != std::string::npos)
    return nullptr;
  return std::make_unique<Influx>(settings);
}

std::unique_ptr<Gateway> open_log(std::string path) { return std::make_unique<Log>(std::move(path)); }

std::string influx_lines(const Readings& now, const Readings& before, const std::string& instance,
                         std::int64_t at_ms) {
  using Kind = MetricInfo::Kind;
  const auto tag = [](std::string_view text) { return backslashed(tag_value(text), ", ="); };
  std::string lines;
  for (auto [series, reading] : now) {
    const MetricInfo& info = info_of(series.first);
    if (info.influx_name.empty()) continue;
    if (const auto earlier = before.find(series); info.is_counter() && earlier != before.end()) {
      reading.value -= earlier->second.value;
      reading.time -= earlier->second.time;
    }
    if (reading.value == 0 && info.kind == Kind::sparse_gauge) continue;
    lines += fmt::format("{},instance={}", info.influx_name, tag(instance));
    for (std::size_t index = 0; const std::string& property : series.second)
      lines += fmt::format(",property{}={}", index++,
                           tag(info.label == "target" ? endpoint_tag(property) : property));
    lines += fmt::format(" value={}i", std::min<std::uint64_t>(reading.value, INT64_MAX));
    if (info.kind == Kind::timed_counter) lines += fmt::format(",mtime={}i", reading.time.count());
    lines += fmt::format(" {}\n", at_ms);
  }
  return lines;
}

}  // namespace rdbkit::metrics
