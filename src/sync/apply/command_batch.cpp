#include "command_batch.h"

#include "rdbkit/base/limits.h"
#include "rdbkit/resp/writer.h"

namespace rdbkit::sync {

void CommandBatch::add(const resp::Command& command, std::uint64_t offset, std::uint64_t db,
                       std::uint16_t slot) {
  Entry entry = {offset, bytes_.size(), 0, static_cast<std::uint32_t>(db), slot, !command.is_in_memory()};
  if (entry.is_on_disk) [[unlikely]] {
    if (!file_) file_ = spool_.create(io::Spool::Use::lasting);
    entry.begin = file_->end();
    Outlet out(limits::kBatchBytes, [this](PaddedView bytes) { file_->append(bytes); });
    command.write(out);
    out.flush();
    entry.end = file_->end();
  } else {
    command.write(bytes_);
    entry.end = bytes_.size();
  }
  entries_.push_back(entry);
}

void CommandBatch::add(const std::vector<std::string>& arguments, std::uint64_t offset, std::uint64_t db,
                       std::uint16_t slot) {
  const std::size_t begin = bytes_.size();
  resp::begin_command(bytes_, arguments.size());
  for (const std::string& argument : arguments) resp::write_argument(bytes_, argument);
  entries_.push_back({offset, begin, bytes_.size(), static_cast<std::uint32_t>(db), slot, false});
}

void CommandBatch::clear() {
  constexpr std::size_t kMaxRetainedBytes = 16 * limits::kMiB;
  if (bytes_.size() > kMaxRetainedBytes) bytes_ = Buffer();
  bytes_.clear();
  file_.reset();
  entries_.clear();
  required_registry.reset();
}

}  // namespace rdbkit::sync
