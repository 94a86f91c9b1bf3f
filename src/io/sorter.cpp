#include "rdbkit/io/sorter.h"

#include <algorithm>
#include <deque>
#include <queue>
#include <span>

#include "rdbkit/base/limits.h"
#include "rdbkit/io/cursor.h"

namespace rdbkit::io {
namespace {

// Each run being merged holds a window of up to limits::kBigValueBytes.
constexpr std::size_t kMaxMergedRuns = 32;

// A run is a series of `u64 rank, u64 size, bytes`.
class RunReader {
 public:
  explicit RunReader(const ByteRange& run) : in_(run, window_) {}

  [[nodiscard]] bool at_end() const { return in_.at_end(); }
  [[nodiscard]] std::uint64_t rank() { return in_.fixed<std::uint64_t>(); }
  [[nodiscard]] std::string_view bytes() {
    const auto size = in_.fixed<std::uint64_t>();
    return {in_.take(size), size};
  }

 private:
  Buffer window_;
  RangeCursor in_;
};

void merge(std::span<const ByteRange> runs, const Sorter::Handler& handler) {
  std::deque<RunReader> readers;
  using Head = std::pair<std::uint64_t, std::size_t>;
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  const auto advance = [&](std::size_t run) {
    if (!readers[run].at_end()) heads.emplace(readers[run].rank(), run);
  };
  for (const ByteRange& run : runs) {
    readers.emplace_back(run);
    advance(readers.size() - 1);
  }
  while (!heads.empty()) {
    const auto [rank, run] = heads.top();
    heads.pop();
    if (!handler(rank, readers[run].bytes())) return;
    advance(run);
  }
}

}  // namespace

void Sorter::add(std::uint64_t rank, std::string_view bytes) {
  entries_.push_back({rank, bytes_.size()});
  bytes_.append_le(std::uint64_t{bytes.size()});
  bytes_.append(bytes);
  if (bytes_.size() + entries_.size() * sizeof(Entry) < memory_bytes_) return;
  runs_.push_back(write_run([&](const Handler& write) { drain_memory(write); }));
}

void Sorter::drain(const Handler& handler) {
  if (runs_.empty()) return drain_memory(handler);
  runs_.push_back(write_run([&](const Handler& write) { drain_memory(write); }));
  bytes_ = Buffer();
  while (runs_.size() > kMaxMergedRuns) {
    const std::unique_ptr<SpillFile> old_file = std::move(file_);
    Runs merged;
    for (std::span<const ByteRange> rest = runs_; !rest.empty();) {
      const auto group = rest.first(std::min(kMaxMergedRuns, rest.size()));
      merged.push_back(write_run([&](const Handler& write) { merge(group, write); }));
      rest = rest.subspan(group.size());
    }
    runs_ = std::move(merged);
  }
  merge(runs_, handler);
}

void Sorter::drain_memory(const Handler& handler) {
  std::ranges::sort(entries_, {}, [](const Entry& entry) { return std::pair(entry.rank, entry.offset); });
  for (const Entry& entry : entries_) {
    const char* const stored = bytes_.view().data() + entry.offset;
    if (!handler(entry.rank, {stored + sizeof(std::uint64_t), load_le<std::uint64_t>(stored)})) break;
  }
  entries_.clear();
  bytes_.clear();
}

ByteRange Sorter::write_run(const std::function<void(const Handler&)>& produce) {
  if (!file_) file_ = spool_.create(Spool::Use::lasting);
  const std::uint64_t begin = file_->end();
  Outlet out(limits::kBatchBytes, [&](PaddedView chunk) { file_->append(chunk); });
  produce([&](std::uint64_t rank, std::string_view bytes) {
    out.append_le(rank);
    out.append_le(std::uint64_t{bytes.size()});
    out.append(bytes);
    return true;
  });
  out.flush();
  return {*file_, begin, file_->end() - begin};
}

}  // namespace rdbkit::io
