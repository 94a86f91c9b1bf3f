#include "rdb_files.h"

#include <algorithm>
#include <utility>

#include "rdbkit/base/limits.h"

namespace rdbkit::format {

using rdb::Record;
using Mode = RdbSettings::Mode;

constexpr int kVersionForEmptyAof = 9;

RdbFiles::RdbFiles(const RdbSettings& settings)
    : settings_(settings), singletons_(settings.on_duplicate), needs_select_(settings.files.size()) {
  const std::size_t buffer_bytes =
      std::clamp(16 * limits::kMiB / settings.files.size(), 8 * limits::kKiB, limits::kBatchBytes);
  for (const RdbSettings::File& file : settings.files) {
    files_.emplace_back([sink = file.sink](std::string_view bytes) { sink->write(bytes); }, buffer_bytes);
  }
}

void RdbFiles::begin(const rdb::Dialect& dialect) {
  if (std::exchange(begun_, true)) return;
  for (rdb::DumpWriter& file : files_)
    file.begin(dialect.family, dialect.version != 0 ? dialect.version : kVersionForEmptyAof);
}

void RdbFiles::write_other(const Record& record, const rdb::DumpInfo& source, const convert::Target& target,
                           flow::Tally& tally) {
  if (settings_.mode == Mode::copy) {
    if (record.kind != Record::Kind::end) return write_to_all(record.stored);
    if (!source.comes_from_server) copied_trailer_ = record.key;
    return;
  }
  if (settings_.mode == Mode::keys && record.kind != Record::Kind::select_db &&
      record.kind != Record::Kind::resize)
    return;
  const rdb::Dialect& dialect = target.dialect;
  // A node does not load a file that selects a database that it lacks, so a split selects on the first key.
  const bool is_deferred_db = settings_.mode == Mode::split && record.db != 0;
  switch (record.kind) {
    case Record::Kind::select_db:
      db_ = record.db;
      needs_select_.assign(files_.size(), true);
      for (std::size_t index = 0; index < files_.size() && !is_deferred_db; ++index) write_select(index);
      break;
    case Record::Kind::resize:
      if (!is_deferred_db && dialect.has_aux_fields()) write_to_all(record.stored);
      break;
    case Record::Kind::aux:
      if (keeps_aux(record, source, dialect)) write_to_all(record.stored);
      break;
    case Record::Kind::library:
      write_library(record, target, tally);
      break;
    case Record::Kind::module_aux:
      if (!dialect.has_module_aux()) return target.lose(rdb::Loss::module_aux, tally.losses);
      if (singletons_.admit_module_aux(record, source.index, tally)) write_to_all(record.stored);
      break;
    default:
      // Slot sizes and imports under way describe one cluster node, which the new file is not.
      break;
  }
}

bool RdbFiles::keeps_aux(const Record& record, const rdb::DumpInfo& source,
                         const rdb::Dialect& dialect) const {
  // With `repl-id`, a replica started from this file would take it for all of its master's data.
  const bool describes_node =
      record.key.starts_with("repl-") || record.key.starts_with("cluster-") || record.key == "slot-info";
  return settings_.mode != Mode::merge && source.index == 0 && dialect.has_aux_fields() && !describes_node;
}

void RdbFiles::write_library(const Record& record, const convert::Target& target, flow::Tally& tally) {
  if (!target.admits_library(record.key, tally.losses) || !singletons_.admit_library(record.key, tally))
    return;
  // A release candidate's form has no stored value, and only 7.0 loads it.
  if (record.value().size() > 0) return write_to_all(record.stored);
  for (rdb::DumpWriter& file : files_) rdb::write_library(file.out(), record.key);
}

void RdbFiles::write_select(std::size_t index) {
  rdb::write_select(files_[index].out(), db_);
  needs_select_[index] = false;
}

void RdbFiles::write_to_all(const io::ByteRange& bytes) {
  for (rdb::DumpWriter& file : files_) file.append(bytes);
}

void RdbFiles::end() {
  begin(settings_.target.for_dump({}));
  const std::vector<std::string_view> libraries = singletons_.finish();
  for (rdb::DumpWriter& file : files_) {
    for (const std::string_view code : libraries) rdb::write_library(file.out(), code);
    if (copied_trailer_) {
      file.end_with(*copied_trailer_);
    } else {
      file.end();
    }
  }
}

}  // namespace rdbkit::format
