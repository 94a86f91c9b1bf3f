#pragma once

#include "rdbkit/flow/passes.h"
#include "rdbkit/rdb/writer.h"
#include "rdbkit/source/inputs.h"

namespace rdbkit::source {

/// Keys that a job gathers, as a dump in the spool, so that they can take the path that all keys take.
class ScratchDump {
 public:
  /// `name` is for messages.
  ScratchDump(std::string name, rdb::Family family, Environment environment);

  /// Where to append one record.
  [[nodiscard]] Buffer& in_db(std::uint64_t db);
  /// For where only the name matters.
  void add_name(std::uint64_t db, std::string_view key);

  /// Ends the dump, which must outlive the result.
  [[nodiscard]] flow::Passes passes(const flow::Selector* selector, flow::Drive drive);

 private:
  std::string name_;
  Environment environment_;
  std::shared_ptr<io::SpillFile> file_;
  rdb::DumpWriter writer_;
  std::optional<std::uint64_t> db_;
  std::unique_ptr<Inputs> inputs_;
};

}  // namespace rdbkit::source
