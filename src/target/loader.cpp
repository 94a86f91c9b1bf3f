#include "rdbkit/target/loader.h"

#include <utility>

#include "crew.h"

namespace rdbkit::target {
namespace {

using rdb::Record;
using Purpose = Task::Purpose;
using Step = Item::Step;

Item first_step(const Task& task, const Settings& settings) {
  switch (task.purpose) {
    case Purpose::remove:
      return {.step = Step::remove};
    case Purpose::remove_same:
      return {.step = Step::compare};
    case Purpose::find:
    case Purpose::confirm:
      return {.step = Step::look};
    case Purpose::set_deadlines:
      return {.step = Step::set_deadlines};
    default:
      return {
          .is_in_doubt = task.purpose == Purpose::write_again,
          .replaces = task.purpose == Purpose::overwrite || settings.on_existing_key == OnExisting::replace};
  }
}

std::string activity_of(const Task& task) {
  if (task.writes()) return "loading";
  if (task.purpose == Purpose::find || task.purpose == Purpose::confirm) return "looking keys up";
  return task.purpose == Purpose::set_deadlines ? "setting deadlines" : "removing keys";
}

// Copies a batch's keys into a parcel for each server. A lane may need them again, long after the batch.
class Packer final : public flow::Output::Worker {
 public:
  explicit Packer(Crew& crew) : crew_(crew), max_keys_(crew.key_rate.step(limits::kBatchRecords)) {}

  void convert(const flow::Batch& batch, flow::Tally& /*tally*/) override {
    std::map<std::size_t, std::size_t> open;
    for (const Record& key : batch.list) {
      if (key.kind == Record::Kind::select_db) open.clear();
      if (key.kind != Record::Kind::key) continue;
      const std::size_t server = crew_.servers.owner_of(key.key);
      const auto [entry, is_new] = open.try_emplace(server, packed_.size());
      if (is_new) packed_.push_back({server, std::make_unique<flow::Batch>(), 0});
      Packed& packed = packed_[entry->second];
      packed.parcel->list.push_back(key);
      if (!batch.big) packed.bytes += key.key.size() + key.stored.size();
      if (packed.parcel->list.size() == max_keys_) open.erase(entry);
    }
    for (Packed& packed : packed_) fill(packed, batch);
  }

  void join(const flow::Batch& /*batch*/, flow::Tally& tally) override {
    for (Packed& packed : std::exchange(packed_, {})) {
      Errand errand = {crew_.admit(std::move(packed.parcel), packed.bytes), {}};
      errand.items.assign(errand.parcel->list.size(), first_step(crew_.task, crew_.servers.settings()));
      for (std::size_t index = 0; index < errand.items.size(); ++index)
        errand.items[index].key = &errand.parcel->list[index];
      crew_.hand_to(packed.server, std::move(errand));
    }
    tally.add(crew_.take_counts());
  }

 private:
  struct Packed {
    std::size_t server;
    std::unique_ptr<flow::Batch> parcel;
    std::size_t bytes;
  };

  void fill(Packed& packed, const flow::Batch& batch) const {
    constexpr std::size_t kBytesBesideKey = 48;
    flow::Batch& parcel = *packed.parcel;
    parcel.source = batch.source;
    parcel.big = batch.big;
    char* to = parcel.bytes.reserve(packed.bytes + 1);
    const auto copy = [&](PaddedView bytes) {
      return PaddedView(std::exchange(to, put_padded(to, bytes)), bytes.size());
    };
    for (Record& key : parcel.list) {
      if (batch.big) break;
      key.key = copy(key.key);
      key.stored = io::ByteRange(copy(key.stored.view()), key.stored.offset());
    }
    parcel.bytes.commit(to);
    // A big value stays on disk, but may keep a file open. Under a rate limit, few parcels need wait.
    const bool is_rationed = batch.big || max_keys_ < limits::kBatchRecords;
    packed.bytes += sizeof parcel + parcel.list.capacity() * (sizeof(Record) + kBytesBesideKey) +
                    (is_rationed ? limits::kMiB : 0);
  }

  Crew& crew_;
  std::size_t max_keys_;
  std::vector<Packed> packed_;
};

class CrewOutput final : public flow::Output {
 public:
  explicit CrewOutput(Crew& crew) : crew_(crew) {}

  std::unique_ptr<Worker> make_worker(WaitForTurn /*wait_for_turn*/) override {
    return std::make_unique<Packer>(crew_);
  }
  [[nodiscard]] bool decodes(const Record& /*key*/) const override { return true; }
  [[nodiscard]] bool takes_commands() const override { return true; }
  void finish(flow::Tally& total) override {
    crew_.drain();
    total.add(crew_.take_counts());
  }

 private:
  Crew& crew_;
};

}  // namespace

Loader::Loader(Servers& servers, Abilities& abilities, io::Spool& spool, const Stop& stop)
    : crew_(std::make_unique<Crew>(servers, abilities, spool, stop)) {}

Loader::~Loader() = default;

void Loader::run(const flow::Passes& source, Task task, flow::Tally& tally) {
  crew_->task = std::move(task);
  CrewOutput output(*crew_);
  try {
    source.run(activity_of(crew_->task), output, tally);
  } catch (const Error&) {
    crew_->dismiss();
    tally.add(crew_->take_counts());
    tally.keys_read = std::max(tally.keys_read, tally.keys.total());
    tally.keys[flow::Fate::failed] += tally.keys_read - tally.keys.total();
    throw;
  }
}

}  // namespace rdbkit::target
