#pragma once

#include "attempt.h"
#include "rdbkit/filter/key_filter.h"
#include "rdbkit/sync/aof_replay.h"
#include "rdbkit/target/destination.h"

namespace rdbkit::cli {

/// rmt's job: receive the sources, check them and the target, load, and perhaps compare.
class Migration {
 public:
  Migration(Session& session, filter::Rules rules, target::Settings settings);

  void run(Attempt& attempt);

 private:
  struct Stage {
    Attempt& attempt;
    target::Destination& destination;
    flow::Passes source;
    target::Inventory inventory{};
    std::unique_ptr<sync::AofReplay> replay{};
  };

  void inspect(Stage& stage, source::DuplicateFinder& duplicates);
  void check_key_count(const Stage& stage);
  void conclude_dry_run(const Stage& stage);
  void load(const Stage& stage);
  void load_in_bulk(const Stage& stage);
  void verify(const Stage& stage, const flow::Passes& written, const std::set<std::string>& kept_libraries);

  Session& session_;
  const Arguments& arguments_;
  filter::Rules rules_;
  std::unique_ptr<flow::Selector> selector_;
  target::Settings settings_;
  std::optional<std::uint64_t> min_keys_;
  std::optional<net::Endpoint> bulk_address_;
};

}  // namespace rdbkit::cli
