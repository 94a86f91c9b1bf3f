#include "rdbkit/flow/rank_set.h"

#include <utility>

#include "rdbkit/base/limits.h"
#include "rdbkit/io/cursor.h"

namespace rdbkit::flow {
namespace {

class Sifted final : public Source {
 public:
  Sifted(std::unique_ptr<Source> source, const io::ByteRange& ranks, RankSet::Verdict verdict)
      : source_(std::move(source)), ranks_(ranks, window_), verdict_(std::move(verdict)) {}

  bool next(Batch& batch) override {
    if (!source_->next(batch)) return false;
    std::erase_if(batch.list, [&](const rdb::Record& record) {
      if (record.kind != rdb::Record::Kind::key) return false;
      const std::uint64_t rank = batch.rank_of(record);
      while (next_ < rank && !ranks_.at_end()) next_ = ranks_.fixed<std::uint64_t>();
      return !verdict_(batch, record, next_ == rank);
    });
    return true;
  }
  [[nodiscard]] std::optional<std::uint64_t> total_bytes() const override { return source_->total_bytes(); }
  [[nodiscard]] std::vector<std::string> warnings() const override { return source_->warnings(); }

 private:
  std::unique_ptr<Source> source_;
  Buffer window_;
  io::RangeCursor ranks_;
  RankSet::Verdict verdict_;
  std::uint64_t next_ = 0;
};

}  // namespace

RankSet::RankSet(io::Spool& spool)
    : spool_(spool), sorter_(std::make_unique<io::Sorter>(spool, 8 * limits::kMiB)) {}

void RankSet::add(std::uint64_t rank) {
  sorter_->add(rank, "");
  ++size_;
}

std::unique_ptr<Source> RankSet::sift(std::unique_ptr<Source> source, Verdict verdict) {
  if (size_ > 0 && !sorted_) {
    sorted_ = spool_.create(io::Spool::Use::lasting);
    Outlet out(limits::kBatchBytes, [&](PaddedView bytes) { sorted_->append(bytes); });
    std::exchange(sorter_, nullptr)->drain([&](std::uint64_t rank, std::string_view /*nothing*/) {
      out.append_le(rank);
      return true;
    });
    out.flush();
  }
  return std::make_unique<Sifted>(std::move(source),
                                  sorted_ ? io::ByteRange(*sorted_, 0, sorted_->end()) : io::ByteRange(),
                                  std::move(verdict));
}

std::unique_ptr<Source> RankSet::only_these(std::unique_ptr<Source> source) {
  return sift(std::move(source),
              [](Batch& /*batch*/, const rdb::Record& /*key*/, bool is_in_set) { return is_in_set; });
}

std::unique_ptr<Source> RankSet::without_these(std::unique_ptr<Source> source) {
  return sift(std::move(source),
              [](Batch& /*batch*/, const rdb::Record& /*key*/, bool is_in_set) { return !is_in_set; });
}

}  // namespace rdbkit::flow
