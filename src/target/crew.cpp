#include "crew.h"

#include <utility>

#include "lane.h"

namespace rdbkit::target {
namespace {

// For all lanes together, so that the others go on until a slow one has gathered this much.
constexpr std::size_t kBudgetBytes = 40 * limits::kMiB;

}  // namespace

Crew::Crew(Servers& all_servers, Abilities& known_abilities, io::Spool& shared_spool, const Stop& job_stop)
    : servers(all_servers),
      abilities(known_abilities),
      spool(shared_spool),
      stop(&job_stop),
      key_rate(servers.settings().uri.link.max_keys_per_second),
      byte_rate(servers.settings().uri.link.max_bytes_per_second) {}

Crew::~Crew() { dismiss(); }

void Crew::dismiss() {
  stop.request();
  if (const std::lock_guard lock(mutex_); std::exchange(is_dismissed_, true)) return;
  for (const auto& [server, lane] : lanes_) lane->join();
  lanes_.clear();
}

void Crew::wait_until(const std::function<bool()>& condition, std::unique_lock<std::mutex>& lock) {
  do {
    if (failure_) std::rethrow_exception(failure_);
    stop.check();
  } while (!changed_.wait_for(lock, std::chrono::milliseconds(50), [&] { return !failure_ && condition(); }));
}

std::shared_ptr<const flow::Batch> Crew::admit(std::unique_ptr<flow::Batch> parcel, std::size_t bytes) {
  std::unique_lock lock(mutex_);
  wait_until([&] { return taken_bytes_ == 0 || taken_bytes_ + bytes <= kBudgetBytes; }, lock);
  taken_bytes_ += bytes;
  return {parcel.release(), [this, bytes](const flow::Batch* done) {
            std::default_delete<const flow::Batch>()(done);
            const std::lock_guard released(mutex_);
            taken_bytes_ -= bytes;
            // Waking the reader for each parcel would cost the server's core more than it gains.
            if (taken_bytes_ <= kBudgetBytes / 4 * 3) changed_.notify_all();
          }};
}

void Crew::hand_to(std::size_t server, Errand errand) {
  std::unique_lock lock(mutex_);
  if (is_dismissed_) return;
  std::unique_ptr<Lane>& lane = lanes_[server];
  if (!lane) lane = std::make_unique<Lane>(*this, server);
  lock.unlock();
  lane->push(std::move(errand));
}

void Crew::drain() {
  std::unique_lock lock(mutex_);
  wait_until([&] { return taken_bytes_ == 0; }, lock);
}

void Crew::fail_with(std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::move(failure);
  stop.request();
  changed_.notify_all();
}

void Crew::add(const flow::Tally& counts) {
  const std::lock_guard lock(mutex_);
  counts_.add(counts);
}

flow::Tally Crew::take_counts() {
  const std::lock_guard lock(mutex_);
  return std::exchange(counts_, {});
}

void Crew::note_existing(const flow::Batch& parcel, const rdb::Record& key) {
  const std::lock_guard lock(mutex_);
  if (task.on_existing) task.on_existing(parcel, key);
}

}  // namespace rdbkit::target
