#pragma once

#include <cstdint>
#include <memory>

#include "rdbkit/flow/output.h"
#include "rdbkit/flow/rank_set.h"
#include "rdbkit/flow/source.h"
#include "rdbkit/io/spool.h"

/// A server will not load a dump that holds a key twice. Finding such keys takes a pass of its own, so that
/// the job can stop, or keep the last of them, before it has written anything.
namespace rdbkit::source {

class HashLog;

/// The output of that first pass. It keeps 24 bytes for each key in the spool.
class DuplicateFinder final : public flow::Output {
 public:
  /// `spool` must outlive the finder, and the finder its sources.
  /// `advice` is a literal that tells the user what to do about a duplicate.
  DuplicateFinder(flow::OnDuplicate policy, io::Spool& spool,
                  std::string_view advice = "--on-duplicate first or last keeps one of them");
  ~DuplicateFinder() override;

  [[nodiscard]] std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) override;
  /// Commands are no keys, and are passed over.
  [[nodiscard]] bool takes_commands() const override { return true; }
  void finish(flow::Tally& total) override;

  /// Whether there are duplicates, and the policy is to fail.
  [[nodiscard]] bool must_fail() const { return policy_ == flow::OnDuplicate::fail && losers_.size() > 0; }
  /// The same records as in the first pass, without those that lose. If the policy is to fail, it throws
  /// an Error at the first key that comes again.
  [[nodiscard]] std::unique_ptr<flow::Source> without_duplicates(std::unique_ptr<flow::Source> source);

 private:
  flow::OnDuplicate policy_;
  std::string_view advice_;
  std::unique_ptr<HashLog> log_;
  flow::RankSet losers_;
};

}  // namespace rdbkit::source
