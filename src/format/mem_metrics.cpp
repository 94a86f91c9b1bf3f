#include "mem_metrics.h"

#include "rdbkit/base/text.h"

namespace rdbkit::format {
namespace {

using metrics::Metric;

std::string type_property(rdb::Type type) {
  return std::string(type == rdb::Type::sortedset ? "zset" : name_of(type));
}

}  // namespace

// Several dumps are the shards of one data set, so their figures add up.
void MemMetrics::note_other(const rdb::Record& record) {
  if (record.kind == rdb::Record::Kind::aux && record.key == "used-mem")
    board_.add(Metric::total_memory, {}, parse_number<std::uint64_t>(rdb::aux_value(record)).value_or(0));
  if (const auto tables = rdb::table_sizes_after(record); tables && tables->keys > 0) {
    board_.add(Metric::db_keys, {std::to_string(record.db)}, tables->keys);
    board_.add(Metric::db_expiring_keys, {std::to_string(record.db)}, tables->expiring_keys);
  }
}

void MemMetrics::gather() {
  keys_.for_each([&](rdb::Type type, std::uint64_t count) {
    board_.add(Metric::type_keys, {type_property(type)}, count);
    board_.add(Metric::type_memory, {type_property(type)}, bytes_[type]);
  });
  keys_ = bytes_ = {};
  largest_.add(candidates_);
}

void MemMetrics::post(const LargestKeys& largest, metrics::Board& board) {
  for (const auto& [size, key] : largest.ranking())
    board.set(Metric::big_key,
              {key.name, type_property(key.type), std::to_string(key.db), std::to_string(key.elements)},
              size);
}

}  // namespace rdbkit::format
