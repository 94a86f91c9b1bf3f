#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "errand.h"
#include "rdbkit/base/rate_limit.h"
#include "rdbkit/target/loader.h"

namespace rdbkit::target {

class Lane;

/// The lanes of one loader, and what they share. All members are thread-safe.
class Crew {
 public:
  Crew(Servers& all_servers, Abilities& known_abilities, io::Spool& shared_spool, const Stop& job_stop);
  ~Crew();

  /// Waits until there is room for `bytes`, which stay taken for as long as the parcel lives.
  [[nodiscard]] std::shared_ptr<const flow::Batch> admit(std::unique_ptr<flow::Batch> parcel,
                                                         std::size_t bytes);
  void hand_to(std::size_t server, Errand errand);
  /// Waits until no parcel is left. Like `admit`, it throws what a lane has failed with.
  void drain();
  /// Ends all lanes.
  void dismiss();

  void fail_with(std::exception_ptr failure);
  void add(const flow::Tally& counts);
  [[nodiscard]] flow::Tally take_counts();
  void note_existing(const flow::Batch& parcel, const rdb::Record& key);

  Servers& servers;
  Abilities& abilities;
  io::Spool& spool;
  Stop stop;
  RateLimit key_rate;
  RateLimit byte_rate;
  /// Changes only while no parcel is under way.
  Task task;

 private:
  void wait_until(const std::function<bool()>& condition, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t taken_bytes_ = 0;
  std::exception_ptr failure_;
  flow::Tally counts_;
  bool is_dismissed_ = false;
  std::map<std::size_t, std::unique_ptr<Lane>> lanes_;
};

}  // namespace rdbkit::target
