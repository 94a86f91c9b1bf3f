#include "job_files.h"

#include <fmt/format.h>
#include <unistd.h>

#include "rdbkit/io/byte_sink.h"
#include "rdbkit/io/job_folder.h"
#include "rdbkit/sync/sync.h"
#include "stored_fields.h"

namespace rdbkit::sync {
namespace {

// Without its password and its options, which may change between runs.
std::string describe_address(const net::Uri& uri) {
  if (uri.topology == net::Uri::Topology::sentinel) return "sentinel " + uri.master_name;
  std::set<std::string> names;
  for (const net::Endpoint& endpoint : uri.endpoints) names.insert(endpoint.name());
  return fmt::to_string(fmt::join(names, " "));
}

template <typename Items>
std::string encode_sorted(const Items& items) {
  std::set<std::string> texts;
  for (const auto& item : items) texts.insert(fmt::to_string(item));
  std::vector<std::string> list = {"1"};
  list.append_range(texts);
  return encode_list(list);
}

}  // namespace

std::string compute_job_id(const Settings& settings) {
  return compute_short_hash({settings.name.empty() ? describe_address(settings.source) : settings.name});
}

std::string compute_rules_hash(const Settings& settings) {
  return hash_rules(settings.rules, std::to_string(settings.grace_ms));
}

std::string hash_rules(const filter::Rules& rules, const std::string& other_inputs) {
  std::vector<std::string> others;
  others.reserve(rules.types.size() + rules.prefixes.size() + rules.db_map.size());
  for (const rdb::Type type : rules.types) others.emplace_back(name_of(type));
  for (const auto& [from, to] : rules.prefixes) others.push_back(encode_list({"1", from, to}));
  for (const auto& [from, to] : rules.db_map) others.push_back(fmt::format("{}={}", from, to));
  return compute_short_hash({encode_sorted(rules.dbs), encode_sorted(rules.patterns),
                             encode_sorted(rules.excluded_patterns), encode_sorted(others),
                             rules.slots ? rules.slots->to_string() : "",
                             rules.other_dbs_to ? std::to_string(*rules.other_dbs_to) : "",
                             rules.drop_expiring ? "1" : "0", other_inputs});
}

JobFiles::JobFiles(const Settings& settings)
    : stem_(fmt::format(
          "{}/rst-{}", io::job_folder(settings.spool_directory),
          compute_short_hash({compute_job_id(settings), describe_address(settings.target.uri)}))) {}

void JobFiles::remove_snapshots() const {
  for (std::size_t shard = 0; ::unlink(snapshot(shard).c_str()) == 0;) ++shard;
}

bool JobFiles::has_finished() const { return ::access(marker().c_str(), F_OK) == 0; }

void JobFiles::set_finished(bool has_finished) const {
  if (!has_finished) {
    ::unlink(marker().c_str());
    return;
  }
  const auto file = io::open_sink(marker(), io::Durability::synced);
  file->write("rdbkit finished job, version 1\n");
  file->commit();
}

}  // namespace rdbkit::sync
