#pragma once

#include <functional>
#include <memory>

#include "rdbkit/flow/source.h"
#include "rdbkit/io/sorter.h"

namespace rdbkit::flow {

/// Remembers any number of a source's keys from one pass to the next, by `Batch::rank_of`.
class RankSet {
 public:
  /// Returns whether to keep a key, given whether it is in the set.
  using Verdict = std::function<bool(Batch& batch, const rdb::Record& key, bool is_in_set)>;

  /// `spool` must outlive the set.
  explicit RankSet(io::Spool& spool);

  /// In any order, but not after `sift`.
  void add(std::uint64_t rank);
  [[nodiscard]] std::uint64_t size() const { return size_; }

  /// The same records without the keys that `verdict` drops. The set must outlive the result.
  [[nodiscard]] std::unique_ptr<Source> sift(std::unique_ptr<Source> source, Verdict verdict);
  [[nodiscard]] std::unique_ptr<Source> only_these(std::unique_ptr<Source> source);
  [[nodiscard]] std::unique_ptr<Source> without_these(std::unique_ptr<Source> source);

 private:
  io::Spool& spool_;
  std::unique_ptr<io::Sorter> sorter_;
  std::unique_ptr<io::SpillFile> sorted_;
  std::uint64_t size_ = 0;
};

}  // namespace rdbkit::flow
