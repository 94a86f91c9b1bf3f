#include "rdbkit/source/duplicates.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <random>

#include "hash_log.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/io/cursor.h"

namespace rdbkit::source {
namespace {

using flow::OnDuplicate;
using rdb::Record;

class Hasher final : public flow::Output::Worker {
 public:
  explicit Hasher(HashLog& log) : log_(log) {}

  void convert(const flow::Batch& batch, flow::Tally& tally) override {
    // Unknown in advance, so that no key can be made to collide with another.
    static const std::uint64_t kSeed = std::uint64_t{std::random_device()()} << 32;
    entries_.clear();
    for (const Record& record : batch.list) {
      if (record.kind != Record::Kind::key) continue;
      const XXH128_hash_t hash = XXH3_128bits_withSeed(record.key.data(), record.key.size(), kSeed);
      entries_.push_back({hash.high64 + record.db, hash.low64, batch.rank_of(record)});
    }
    tally.keys[flow::Fate::written] += entries_.size();
  }
  void join(const flow::Batch& /*batch*/, flow::Tally& /*tally*/) override { log_.add(entries_); }

 private:
  HashLog& log_;
  std::vector<HashLog::Entry> entries_;
};

}  // namespace

DuplicateFinder::DuplicateFinder(OnDuplicate policy, io::Spool& spool, std::string_view advice)
    : policy_(policy), advice_(advice), log_(std::make_unique<HashLog>(spool)), losers_(spool) {}

DuplicateFinder::~DuplicateFinder() = default;

std::unique_ptr<flow::Output::Worker> DuplicateFinder::make_worker(WaitForTurn /*wait_for_turn*/) {
  return std::make_unique<Hasher>(*log_);
}

void DuplicateFinder::finish(flow::Tally& /*total*/) {
  log_->for_each_repeat([&](std::uint64_t earlier, std::uint64_t later) {
    losers_.add(policy_ == OnDuplicate::last ? earlier : later);
  });
  log_.reset();
}

std::unique_ptr<flow::Source> DuplicateFinder::without_duplicates(std::unique_ptr<flow::Source> source) {
  if (losers_.size() == 0) return source;
  return losers_.sift(std::move(source), [this](flow::Batch& batch, const Record& key, bool loses) {
    if (loses && policy_ == OnDuplicate::fail) {
      throw Error(ErrorKind::duplicate,
                  "duplicate key: an earlier one has the same name and database in the output; " +
                      std::string(advice_),
                  {batch.source->name, key.stored.offset(), key.db, key.key});
    }
    batch.duplicates += loses ? 1 : 0;
    return !loses;
  });
}

}  // namespace rdbkit::source
