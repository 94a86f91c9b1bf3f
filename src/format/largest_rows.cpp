#include "largest_rows.h"

#include "rdbkit/base/limits.h"

namespace rdbkit::format {
namespace {

constexpr std::size_t kSortedInMemoryBytes = 16 * limits::kMiB;
// For more rows than this, all are sorted, which needs no size kept for each.
constexpr std::uint64_t kMaxTrackedSizes = 1'000'000;

}  // namespace

LargestRows::LargestRows(std::uint64_t count, io::Spool& spool)
    : count_(count), sorter_(spool, kSortedInMemoryBytes) {}

void LargestRows::add(std::uint64_t size, std::string_view row) {
  if (!may_take(size)) return;
  sorter_.add(~size, row);
  if (count_ > kMaxTrackedSizes) return;
  sizes_.push(size);
  if (sizes_.size() > count_) sizes_.pop();
  if (sizes_.size() == count_) least_size_ = sizes_.empty() ? UINT64_MAX : sizes_.top() + 1;
}

std::uint64_t LargestRows::write_to(io::ByteSink& sink) {
  Outlet out(limits::kBatchBytes, [&](PaddedView bytes) { sink.write(bytes); });
  std::uint64_t written = 0;
  sorter_.drain([&](std::uint64_t /*rank*/, std::string_view row) {
    if (written == count_) return false;
    out.append(row);
    ++written;
    return true;
  });
  out.flush();
  return written;
}

}  // namespace rdbkit::format
