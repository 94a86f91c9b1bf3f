#include "rdbkit/plugin/stream_delivery.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "rdbkit/command/database_commands.h"
#include "rdbkit/flow/each_record.h"
#include "rdbkit/net/locate.h"

namespace rdbkit::plugin {

using namespace std::chrono_literals;
using command::CommandKind;
using command::Plan;

struct StreamDelivery::Shard {
  Shard(source::Feeds& feeds, std::size_t shard_index, const source::Environment& environment)
      : index(shard_index),
        log(feeds, shard_index, 0, environment.stop),
        dirty_keys(environment.spool, 8 * limits::kMiB / feeds.size()) {}

  std::size_t index;
  source::ReplicationLog log;
  source::DirtyKeys dirty_keys;
  std::unique_ptr<source::CommandReader> reader;
  std::unique_ptr<source::KeyResync> resync;
  /// Of the reader.
  source::StreamPosition position;
  bool is_held = false;
};

StreamDelivery::StreamDelivery(Delivery& delivery, Confirmations& confirmations, source::Feeds& feeds,
                               source::Environment environment)
    : delivery_(delivery), confirmations_(confirmations), environment_(std::move(environment)) {
  for (std::size_t index = 0; index < feeds.size(); ++index)
    shards_.push_back(std::make_unique<Shard>(feeds, index, environment_));
  command::PlanContext& context = delivery.planner().context();
  context.can_resync = true;
  context.find_unknown_keys = [this](const resp::Command& command) -> std::optional<command::KeyIndexes> {
    if (delivery_.planner().scope().is_identity() && current_shard_->dirty_keys.empty()) return std::nullopt;
    return current_shard_->log.get_key_copier().find_keys(command);
  };
}

StreamDelivery::~StreamDelivery() { delivery_.planner().context().find_unknown_keys = nullptr; }

void StreamDelivery::open(Shard& shard) {
  shard.resync.reset();
  shard.reader.reset();
  shard.log.seek(shard.position);
  shard.reader = std::make_unique<source::CommandReader>(shard.log.get_bytes(), shard.position);
}

void StreamDelivery::publish_position(Shard& shard) {
  const bool is_held = shard.reader->is_in_transaction() || !shard.dirty_keys.empty();
  if (is_held != std::exchange(shard.is_held, is_held)) is_held ? ++held_shard_count_ : --held_shard_count_;
  delivery_.set_between_positions(held_shard_count_ > 0);
  if (is_held) return;
  source::StreamPosition& published = delivery_.position().streams[shard.index];
  if (published.replid != shard.position.replid) published.replid = shard.position.replid;
  published.offset = shard.position.offset;
  published.db = shard.position.db;
}

void StreamDelivery::deliver_command(Shard& shard) {
  const source::CommandReader& in = *shard.reader;
  const command::SourceCommand& source = in.current();
  if (source.info->kind == CommandKind::control || source.info->kind == CommandKind::transaction) {
    in.advance(shard.position);
    publish_position(shard);
    if (source.info->kind == CommandKind::transaction) delivery_.deliver_transaction_command(source);
    return;
  }
  shard.log.reject_resharding(source);
  const Plan& plan = delivery_.planner().plan(source);
  if (plan.action == Plan::Action::fail) fail_plan(plan);
  bool reads_dirty_key = false;
  if (shard.dirty_keys.is_active() && plan.action == Plan::Action::send) {
    for (const command::KeyAccess& key : plan.keys)
      reads_dirty_key =
          shard.dirty_keys.check(key.source, key.is_written ? in.offset() : 0) || reads_dirty_key;
  }
  const bool resyncs = plan.action == Plan::Action::resync || (reads_dirty_key && !plan.overwrites_keys);
  for (const command::KeyAccess& key :
       resyncs ? std::span(plan.keys) : std::span<const command::KeyAccess>()) {
    if (key.target && key.is_written) shard.dirty_keys.add(key.source, in.offset());
  }
  if (plan.action == Plan::Action::barrier) shard.dirty_keys.invalidate_copies(in.offset());
  if (source.info->kind == CommandKind::swap_db && plan.action == Plan::Action::barrier) {
    const auto dbs = command::get_swapped_dbs(source.command);
    shard.dirty_keys.for_each([&](KeyName key) {
      if (std::ranges::contains(dbs, key.db))
        shard.dirty_keys.add({dbs[0] + dbs[1] - key.db, key.key}, in.offset());
    });
  }
  in.advance(shard.position);
  if (plan.action != Plan::Action::drop) shard.position.last_write_offset = in.offset();
  publish_position(shard);
  if (!resyncs) delivery_.deliver_plan(source, plan, shard.log.get_feed()->shard().slots.get());
}

// Returns whether there was anything.
bool StreamDelivery::drain(Shard& shard, std::chrono::milliseconds timeout) {
  constexpr unsigned kMaxCommandsPerTurn = 4096;
  current_shard_ = &shard;
  source::CommandReader& in = *shard.reader;
  const bool has_commands = in.next(timeout);
  if (has_commands) shard.position.replid = shard.log.get_feed()->replid();
  for (unsigned count = 1; has_commands; ++count) {
    try {
      deliver_command(shard);
    } catch (const source::HistoryFork&) {
      throw;
    } catch (const Error& error) {
      throw shard.log.locate_error(error, in);
    }
    const bool can_install = shard.resync && in.offset() >= shard.resync->get_install_offset();
    if (in.is_in_transaction()) {
      while (!in.next(20ms)) environment_.stop.check();
    } else if (can_install || count >= kMaxCommandsPerTurn || !in.next()) {
      break;
    }
  }
  run_resync(shard);
  return has_commands;
}

void StreamDelivery::run_resync(Shard& shard) {
  if (shard.resync && shard.position.offset >= shard.resync->get_install_offset()) install_copies(shard);
  if (shard.resync || shard.dirty_keys.empty()) return;
  net::retry(shard.log.get_feed()->shard().link, environment_.stop, [&] {
    try {
      shard.resync = std::make_unique<source::KeyResync>(shard.dirty_keys, shard.log.get_key_copier(),
                                                         shard.position.offset, environment_);
    } catch (const Error&) {
      shard.log.close_key_copier();
      throw;
    }
  });
}

// A copy that a later command has outdated is left to the next round.
void StreamDelivery::install_copies(Shard& shard) {
  const auto resync = std::exchange(shard.resync, nullptr);
  filter::KeyScope& scope = delivery_.planner().scope();
  std::unordered_map<std::string, std::uint64_t> undelivered;
  for (const source::KeyCopier::Key& copy : resync->get_keys()) {
    if (shard.dirty_keys.is_current({copy.db, copy.name}, copy.offset))
      undelivered[KeyName{copy.db, copy.name}.encode()] = copy.offset;
  }
  // The last event carries the new position.
  const auto mark_delivered = [&](KeyName source, std::uint64_t copy_offset, bool may_be_hidden) {
    shard.dirty_keys.mark_copied(source, copy_offset, may_be_hidden);
    publish_position(shard);
    ++delivery_.tally().keys_copied_again;
  };
  Arena arena;
  flow::EachRecord output([&](const flow::Batch& batch, const rdb::Record& key, flow::Tally& /*tally*/) {
    if (key.kind != rdb::Record::Kind::key || scope.judge(key, *batch.source)) return;
    const auto entry = undelivered.extract(KeyName{key.db, key.key}.encode());
    if (entry.empty()) return;
    mark_delivered({key.db, key.key}, entry.mapped(), false);
    rdb::Record renamed = key;
    arena.clear();
    scope.rename(renamed, arena);
    rdb::DumpInfo origin = *batch.source;
    origin.version = resync->get_payload_version();
    delivery_.deliver_record(renamed, origin);
  });
  resync->read_copies(nullptr).run("", output);
  for (const auto& [encoded, copy_offset] : undelivered) {
    const KeyName source = KeyName::decode(encoded);
    mark_delivered(source, copy_offset, resync->may_hide_keys());
    const Buffer key(source.key);
    if (const auto name = scope.map_key(source.db, key.view(), arena))
      delivery_.deliver_deletion({scope.map_db(source.db), *name});
  }
}

// Pings and filtered commands advance the stream too, and the source's backlog with it.
void StreamDelivery::skip_to_present_position() {
  std::string present;
  delivery_.position().write_to(present);
  std::string& last = delivery_.last_position_text();
  const auto now = std::chrono::steady_clock::now();
  if (held_shard_count_ > 0 || present == last || confirmations_.latest() != last ||
      now - skipped_at_ <= 200ms)
    return;
  skipped_at_ = now;
  delivery_.sink().skip_to(last = present);
}

// Returns the lag. What the sink has not confirmed stays in the spool directory for the next run.
std::uint64_t StreamDelivery::acknowledge() {
  const Position confirmed = Position::parse(confirmations_.latest()).value_or(Position());
  const bool is_confirmed = confirmed.streams.size() == shards_.size();
  std::uint64_t lag_bytes = 0;
  for (const auto& shard : shards_) {
    source::Feed& feed = *shard->log.get_feed();
    const std::uint64_t offset =
        (is_confirmed ? confirmed : delivery_.position()).streams[shard->index].offset;
    if (is_confirmed) feed.acknowledge(offset);
    if (is_confirmed || !delivery_.sink().confirms()) feed.release(std::min(offset, shard->position.offset));
    lag_bytes += feed.bytes_after(offset);
  }
  return lag_bytes;
}

void StreamDelivery::run(const Position& from,
                         const std::function<void(std::uint64_t lag_bytes)>& on_progress) {
  delivery_.position() = from;
  from.write_to(delivery_.last_position_text());
  for (const auto& shard : shards_) {
    shard->position = from.streams[shard->index];
    shard->position.last_write_offset = shard->position.offset;
    open(*shard);
  }
  // A wait is also when a feed reports its failure.
  const auto max_wait = shards_.size() == 1 ? 20ms : 1ms;
  for (bool is_idle = false;;) {
    environment_.stop.check();
    const auto wait = std::exchange(is_idle, true) ? max_wait : 0ms;
    for (const auto& shard : shards_) {
      try {
        if (drain(*shard, wait)) is_idle = false;
      } catch (const source::HistoryFork&) {
        open(*shard);
      }
    }
    if (is_idle && held_shard_count_ == 0) delivery_.sink().flush();
    skip_to_present_position();
    if (is_idle && wait > 0ms) confirmations_.save();
    on_progress(acknowledge());
  }
}

}  // namespace rdbkit::plugin
