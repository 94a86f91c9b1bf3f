#include "rdbkit/cli/conf.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <filesystem>

#include "properties.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/file.h"

namespace rdbkit::cli {
namespace {

std::optional<std::string> find_file(const Arguments& arguments) {
  if (arguments.has("conf")) return arguments.value("conf");
  if (const auto named = environment("RDBKIT_CONF")) return named;
  std::error_code unknown;
  for (const std::string& path :
       {io::installed_path("conf/redis-rdb-cli.conf"), std::string("/etc/rdbkit/redis-rdb-cli.conf")}) {
    if (std::filesystem::exists(path, unknown)) return path;
  }
  return std::nullopt;
}

bool is_known(std::string_view key) { return std::ranges::count(Conf::known_keys(), key) > 0; }

}  // namespace

std::span<const std::string_view> Conf::known_keys() {
  // clang-format off
  static constexpr auto kKeys = std::to_array<std::string_view>({
      "delimiter", "quote", "export_meta", "export_unit", "export_format_date", "export_file_format",
      "batch_size", "dump_rdb_version", "temp_file_path", "enable_progress_bar", "verbose",
      "timeout", "retries", "retry_interval", "heartbeat", "snd_buf", "rcv_buf", "enable_scan", "scan_step",
      "source_keystore_path", "source_keystore_pass", "source_keystore_type", "source_default_truststore",
      "target_keystore_path", "target_keystore_pass", "target_keystore_type", "target_default_truststore",
      "migrate_threads", "migrate_batch_size", "migrate_flush", "migrate_retries",
      "metric_gateway", "metric_uri", "metric_user", "metric_pass", "metric_database",
      "metric_retention_policy", "metric_instance", "metric_log_file", "monitor_refresh_interval",
      "input_buffer_size", "output_buffer_size", "async_cache_size", "max_output_buffer_size",
      "temp_file_prefix"});
  // clang-format on
  return kKeys;
}

Conf::Conf(const Arguments& arguments) : path_(find_file(arguments)) {
  if (path_) read_file(*path_);
  for (const std::string& assignment : arguments.values("set")) apply(assignment);
}

void Conf::read_file(const std::string& path) {
  for (Property& property : parse_properties(io::read_small_file(path, limits::kMiB), path)) {
    const std::string key = lower_case(property.key);
    std::string origin = fmt::format("{}:{}", path, property.line);
    if (!is_known(key))
      warnings_.push_back(fmt::format("{}: ignored the unknown key {}", origin, property.key));
    settings_[key] = {std::move(property.value), std::move(origin)};
  }
}

void Conf::apply(const std::string& assignment) {
  const std::size_t equals = assignment.find('=');
  const std::string key = lower_case(trim(std::string_view(assignment).substr(0, equals)));
  if (equals == std::string::npos) fail(ErrorKind::usage, "--set takes KEY=VALUE");
  if (!is_known(key)) fail_value("set", key, "a key of redis-rdb-cli.conf");
  settings_[key] = {unescape_property(assignment.substr(equals + 1), "--set"), "--set", true};
}

std::optional<std::string> Conf::text(std::string_view key) const {
  const auto setting = settings_.find(key);
  if (setting == settings_.end() || setting->second.value.empty()) return std::nullopt;
  return setting->second.value;
}

bool Conf::flag(std::string_view key, bool otherwise) const {
  if (!text(key)) return otherwise;
  const std::string_view word = choice(key, {"true", "false", "yes", "no"});
  return word == "true" || word == "yes";
}

std::int64_t Conf::number(std::string_view key, std::int64_t otherwise, std::int64_t least) const {
  const std::optional<std::string> value = text(key);
  const auto number = value ? parse_number<std::int64_t>(trim(*value)) : otherwise;
  if (!number || *number < least) reject(key, fmt::format("a whole number from {}", least));
  return *number;
}

char Conf::character(std::string_view key, char otherwise) const {
  const std::string value = text(key).value_or(std::string(1, otherwise));
  const char first = value.front();
  // As in redis-rdb-cli only the first character counts, which is surely not meant in these cases.
  const bool is_quoted = value.size() > 2 && value.back() == first;
  const bool is_word = value.size() > 1 && std::isalpha(static_cast<unsigned char>(first)) != 0;
  if (static_cast<unsigned char>(first) >= 0x80 || is_quoted || is_word) {
    reject(key, "one ASCII character without quotes, or an escape such as \\t");
  }
  return first;
}

std::string_view Conf::choice(std::string_view key, std::initializer_list<std::string_view> choices) const {
  const std::optional<std::string> value = text(key);
  const auto* match = value ? std::ranges::find(choices, lower_case(trim(*value))) : choices.begin();
  if (match == choices.end()) reject(key, fmt::format("one of {}", fmt::join(choices, ", ")));
  return *match;
}

void Conf::reject(std::string_view key, std::string_view expected) const {
  const Setting& setting = settings_.at(std::string(key));
  fail(setting.from_command_line ? ErrorKind::usage : ErrorKind::config, "{}: {}: \"{}\" is not {}",
       setting.origin, key, setting.value, expected);
}

}  // namespace rdbkit::cli
