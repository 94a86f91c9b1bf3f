#include "rdbkit/target/inventory.h"

#include <utility>

#include "rdbkit/base/text.h"
#include "rdbkit/convert/rebuild.h"
#include "rdbkit/convert/value.h"
#include "rdbkit/memory/estimate.h"
#include "rdbkit/rdb/check.h"
#include "rdbkit/target/evictions.h"

namespace rdbkit::target {
namespace {

using flow::Fate;
using rdb::Record;
using rdb::Type;
using Kind = Record::Kind;

struct Shared {
  Servers& servers;
  const Abilities& abilities;
  const LossHandler& on_loss;
  bool weighs = false;
  memory::Model model = memory::model_for(abilities.dialect).model;
  memory::TableShares shares{model, {}};
  Inventory inventory{};
  memory::Shape pieces_so_far{};
  std::set<std::pair<std::size_t, std::uint64_t>> selected_dbs{};
};

class Inspector final : public flow::Output::Worker {
 public:
  Inspector(Shared& shared, flow::Output::WaitForTurn wait_for_turn)
      : shared_(shared),
        inventory_(shared.inventory),
        target_(shared.abilities.conversion(shared.servers.settings())) {
    scratch_.before_large_node = std::move(wait_for_turn);
    target_.allow_loss = target_.allow_loss || shared.on_loss;
  }

  void convert(const flow::Batch& batch, flow::Tally& tally) override {
    noted_.clear();
    lost_.clear();
    std::uint32_t noted_types = 0;
    batch.for_each([&](const Record& record) {
      if (record.kind != Kind::key) {
        noted_types = 0;
        return noted_.push_back(&record);
      }
      const Fate fate = inspect(record, batch);
      if (batch.piece.closes()) ++tally.keys[fate];
      if (fate != Fate::written) return;
      has_deadlines_ = has_deadlines_ || record.expires();
      const std::uint32_t bit = 1U << static_cast<unsigned>(record.type);
      if ((std::exchange(noted_types, noted_types | bit) & bit) == 0) noted_.push_back(&record);
    });
  }

  void join(const flow::Batch& batch, flow::Tally& tally) override {
    for (const Record* record : noted_) batch.at(*record, [&] { note(*record, batch, tally); });
    for (const auto& [record, losses] : lost_) count_losses(*record, losses, tally);
    inventory_.has_deadlines = inventory_.has_deadlines || has_deadlines_;
    if (batch.piece.part != rdb::Piece::Part::whole) {
      shared_.pieces_so_far.add(shared_.model, shape_);
      if (batch.piece.closes()) weigh(batch.list.front(), std::exchange(shared_.pieces_so_far, {}));
    }
    for (std::size_t server = 0; server < bytes_.size(); ++server)
      inventory_.bytes[server] += std::exchange(bytes_[server], 0);
  }

 private:
  Fate inspect(const Record& key, const flow::Batch& batch) {
    rdb::check(key, scratch_, batch.piece);
    shape_ = {};
    if (key.is_due(target_.now_ms) && !batch.source->commands_follow &&
        !shared_.servers.settings().loads_due_keys) {
      check_expired_on_source(key, *batch.source);
      return Fate::expired;
    }
    const bool may_lose = key.type == Type::ttlhash || key.type == Type::stream || key.has_metadata();
    const bool is_lacking = target_.dialect.lacks(key.type).has_value();
    if ((may_lose || is_lacking) && batch.piece.opens()) [[unlikely]]
      find_losses(key);
    if (is_lacking) return Fate::skipped;
    const bool is_too_big = batch.big && key.value().size() >= shared_.abilities.max_argument_bytes;
    if (shared_.weighs || is_too_big) shape_ = memory::measure(shared_.model, key, batch.piece, scratch_);
    if (batch.piece.part == rdb::Piece::Part::whole) weigh(key, shape_);
    if (is_too_big || !shared_.abilities.has_restore) check_commands(key);
    return Fate::written;
  }

  // A target whose clock is ahead of the source's would delete a live key on arrival.
  void check_expired_on_source(const Record& key, const rdb::DumpInfo& source) const {
    if (!source.server_clock || shared_.servers.settings().allow_loss) return;
    const std::int64_t skew_ms = shared_.abilities.clock_lead_ms - source.server_clock->lead_ms;
    if (skew_ms <= kDeadlineToleranceMs || key.is_due(source.server_clock->server_time_ms)) return;
    fail(ErrorKind::loss,
         "clock skew: the key has not expired on the source, but would expire at once on the target, whose "
         "clock is "
         "{} s ahead; correct the clocks, or give --allow-loss",
         (skew_ms + 500) / 1000);
  }

  void find_losses(const Record& key) {
    rdb::LossCounts losses;
    if (target_.admits(key, losses) && !target_.dialect.reads(key.encoding))
      target_.lose(convert::plan_value(key, target_, scratch_).losses, losses);
    if (losses.total() > 0) lost_.emplace_back(&key, losses);
  }

  void check_commands(const Record& key) const {
    const Abilities& abilities = shared_.abilities;
    const bool needs_restore = !convert::Rebuilder::can_rebuild(key);
    if (needs_restore && !abilities.has_restore)
      fail(ErrorKind::unsupported, "only RESTORE can write a module's value, and the target refuses that");
    const std::uint64_t size = needs_restore ? key.value().size() : shape_.largest_element;
    const std::uint64_t limit =
        key.type == Type::string ? abilities.max_string_bytes : abilities.max_argument_bytes.load();
    if (size <= limit || key.type == Type::vectorset) return;
    fail(ErrorKind::unsupported,
         "it needs a string of {} bytes, but the target takes at most {}: raise its proto-max-bulk-len and "
         "client-query-buffer-limit",
         size, limit);
  }

  void weigh(const Record& key, const memory::Shape& shape) {
    if (!shared_.weighs || shape.elements == 0) return;
    const std::size_t server = shared_.servers.owner_of(key.key);
    if (server >= bytes_.size()) bytes_.resize(server + 1);
    bytes_[server] += size_of(shared_.model, shared_.shares, key, shape).total_bytes;
  }

  void count_losses(const Record& record, const rdb::LossCounts& losses, flow::Tally& tally) const {
    tally.losses += losses;
    if (shared_.on_loss)
      losses.for_each([&](rdb::Loss loss, std::uint64_t count) { shared_.on_loss(record, loss, count); });
  }

  void lose(rdb::Loss loss, flow::Tally& tally) const {
    rdb::LossCounts losses;
    target_.lose(loss, losses);
    count_losses({.stored = {}, .key = {}, .kind = Kind::hint}, losses, tally);
  }

  void note(const Record& record, const flow::Batch& batch, flow::Tally& tally) {
    switch (record.kind) {
      case Kind::key:
        inventory_.dbs.try_emplace(record.db, record.key);
        inventory_.samples.try_emplace(record.type, record.key);
        inventory_.has_field_deadlines = inventory_.has_field_deadlines || record.type == Type::ttlhash;
        break;
      case Kind::command:
        inventory_.has_commands = true;
        break;
      case Kind::select_db:
        if (!shared_.selected_dbs.emplace(batch.source->index, record.db).second && record.stored.size() > 0)
          inventory_.may_repeat_keys = true;
        break;
      case Kind::library:
        return note_library(record, tally);
      case Kind::module_aux:
        // No command sets it, whatever modules the target has.
        return lose(rdb::Loss::module_aux, tally);
      case Kind::end:
        inventory_.dumps[batch.source->index] = *batch.source;
        break;
      case Kind::aux:
        if (record.key == "lua") inventory_.scripts.insert(rdb::aux_value(record));
        break;
      default:
        break;
    }
  }

  void note_library(const Record& library, flow::Tally& tally) {
    const std::string_view code = library.key;
    if (rdb::LossCounts losses; !target_.admits_library(code, losses))
      return count_losses(library, losses, tally);
    const auto [entry, is_new] = inventory_.libraries.try_emplace(rdb::library_name(code), code);
    if (is_new || entry->second == code) return;
    if (flow::replaces_library(shared_.servers.settings().on_duplicate, entry->first)) entry->second = code;
    ++tally.duplicate_libraries;
  }

  Shared& shared_;
  Inventory& inventory_;
  convert::Target target_;
  rdb::Scratch scratch_;
  std::vector<const Record*> noted_;
  std::vector<std::pair<const Record*, rdb::LossCounts>> lost_;
  std::vector<std::uint64_t> bytes_;
  memory::Shape shape_;
  bool has_deadlines_ = false;
};

class InventoryOutput final : public flow::Output {
 public:
  explicit InventoryOutput(Shared& shared) : shared_(shared) {}

  std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) override {
    return std::make_unique<Inspector>(shared_, std::move(wait_for_turn));
  }
  [[nodiscard]] bool wants_pieces(const Record& /*key*/, const rdb::DumpInfo& /*source*/) const override {
    return true;
  }
  [[nodiscard]] bool decodes(const Record& /*key*/) const override { return true; }
  [[nodiscard]] bool takes_commands() const override { return true; }

 private:
  Shared& shared_;
};

}  // namespace

Inventory take_inventory(const flow::Passes& source, Servers& servers, const Abilities& abilities,
                         const LossHandler& on_loss) {
  Shared shared = {servers, abilities, on_loss};
  for (const std::size_t master : servers.masters()) {
    shared.weighs = shared.weighs || net::info_number(servers.first_info(master), "maxmemory") > 0;
  }
  InventoryOutput output(shared);
  source.run("checking", output, shared.inventory.tally);
  return std::move(shared.inventory);
}

}  // namespace rdbkit::target
