#pragma once

#include <deque>

#include "rdb_singletons.h"
#include "rdbkit/convert/target.h"
#include "rdbkit/format/rdb_output.h"
#include "rdbkit/rdb/writer.h"

namespace rdbkit::format {

/// The ordered side of an RDB output: the files, and all that goes into them but keys.
class RdbFiles {
 public:
  explicit RdbFiles(const RdbSettings& settings);

  /// Writes the headers, unless that is done.
  void begin(const rdb::Dialect& dialect);
  /// Returns the file for a key of the current database, and selects that database in it if necessary.
  [[nodiscard]] rdb::DumpWriter& file(std::size_t index) {
    if (needs_select_[index]) [[unlikely]]
      write_select(index);
    return files_[index];
  }
  void write_other(const rdb::Record& record, const rdb::DumpInfo& source, const convert::Target& target,
                   flow::Tally& tally);
  void end();

 private:
  [[nodiscard]] bool keeps_aux(const rdb::Record& record, const rdb::DumpInfo& source,
                               const rdb::Dialect& dialect) const;
  void write_library(const rdb::Record& record, const convert::Target& target, flow::Tally& tally);
  void write_select(std::size_t index);
  void write_to_all(const io::ByteRange& bytes);

  const RdbSettings& settings_;
  std::deque<rdb::DumpWriter> files_;
  Singletons singletons_;
  std::uint64_t db_ = 0;
  std::vector<bool> needs_select_;
  bool begun_ = false;
  std::optional<std::string> copied_trailer_;
};

}  // namespace rdbkit::format
