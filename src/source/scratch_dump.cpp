#include "rdbkit/source/scratch_dump.h"

#include <utility>

#include "rdbkit/base/limits.h"

namespace rdbkit::source {

ScratchDump::ScratchDump(std::string name, rdb::Family family, Environment environment)
    : name_(std::move(name)),
      environment_(std::move(environment)),
      file_(environment_.spool.create(io::Spool::Use::lasting)),
      writer_([this](std::string_view bytes) { file_->append(bytes); }, limits::kBatchBytes) {
  writer_.begin(family, family == rdb::Family::valkey ? rdb::kValkeyVersion : rdb::kNewestRedisVersion);
}

Buffer& ScratchDump::in_db(std::uint64_t db) {
  if (std::exchange(db_, db) != db) rdb::write_select(writer_.out(), db);
  return writer_.out();
}

void ScratchDump::add_name(std::uint64_t db, std::string_view key) {
  rdb::write_empty_string_key(in_db(db), key);
}

flow::Passes ScratchDump::passes(const flow::Selector* selector, flow::Drive drive) {
  if (!inputs_) {
    writer_.end();
    Input input;
    input.name = name_;
    input.file = {file_, file_->end()};
    inputs_ = std::make_unique<Inputs>(std::vector{input}, environment_);
  }
  return {[this] { return inputs_->read(); }, selector, std::move(drive)};
}

}  // namespace rdbkit::source
