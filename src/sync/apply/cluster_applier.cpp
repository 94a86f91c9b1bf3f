// A transaction cannot leave its slot. So a batch becomes one transaction for each slot, which also stores
// the offset and replication id that the slot has reached, in a key that moves with it. Once all have
// committed, every master gets the checkpoint: its floor. A job resumes from the lowest floor, and skips what
// a slot has had already. A master that fails over loses data, offsets and floor together.
#include <algorithm>
#include <utility>

#include "applier.h"
#include "rdbkit/base/text.h"
#include "rdbkit/convert/command.h"

namespace rdbkit::sync {
namespace {

using convert::write_command;
using Request = target::Client::Request;

constexpr std::uint32_t kNone = UINT32_MAX;

class ClusterApplier final : public Applier {
 public:
  ClusterApplier(target::Destination& destination, const JobLock& lock, std::size_t shard)
      : client_(destination.new_client()),
        servers_(destination.servers()),
        lock_(lock),
        shard_(shard),
        floor_prefix_(lock.keys().checkpoint_copy(shard)) {
    for (std::uint16_t slot = 0; slot < kSlotCount; ++slot)
      offset_keys_.push_back(lock.keys().slot_offset(shard) + tag_for_slot(slot));
  }

  std::optional<Checkpoint> read() override {
    std::map<std::uint16_t, Checkpoint> floors;
    const std::vector<resp::Reply> replies = client_.require_all(for_each_slot("GET", true));
    for (std::uint16_t slot = 0; slot < kSlotCount; ++slot) {
      if (replies[slot].kind != resp::Reply::Kind::nil) floors[slot] = Checkpoint::decode(replies[slot].text);
    }
    if (floors.empty()) return std::nullopt;
    const Checkpoint& newest =
        std::ranges::max_element(floors, {}, [](const auto& floor) { return floor.second.sequence; })->second;
    Checkpoint lowest = newest;
    std::set<std::string> dirty_keys;
    for (const std::uint16_t slot : newest.copy_slots) {
      const auto floor = floors.find(slot);
      if (floor == floors.end() && newest.phase == Checkpoint::Phase::loading) continue;
      if (floor == floors.end())
        fail(ErrorKind::no_resume,
             "the target's master of slot {} has lost the job's checkpoint, and perhaps its data", slot);
      if (floor->second.position.get_applied_offset() < lowest.position.get_applied_offset())
        lowest.position = floor->second.position;
      lowest.ran_after_ms = std::min(lowest.ran_after_ms, floor->second.ran_after_ms);
      if (floor->second.phase == Checkpoint::Phase::loading) lowest.phase = Checkpoint::Phase::loading;
      dirty_keys.insert_range(floor->second.inline_dirty_keys);
    }
    lowest.position.replid = newest.position.replid;
    lowest.inline_dirty_keys.assign_range(dirty_keys);
    return lowest;
  }

  std::optional<Checkpoint> open() override {
    lock_.fence(client_, shard_);
    floor_ = read();
    if (floor_) lock_.check(floor_->run);
    const std::vector<resp::Reply> replies = client_.require_all(for_each_slot("GET", false));
    for (std::uint16_t slot = 0; slot < kSlotCount; ++slot) {
      const std::vector<std::string_view> fields = split(replies[slot].text, " ");
      reached_[slot] = fields.empty() ? 0 : parse_number<std::uint64_t>(fields[0]).value_or(0);
      std::uint64_t& max_offset = max_offset_by_replid_[std::string(fields.size() > 1 ? fields[1] : "")];
      max_offset = std::max(max_offset, reached_[slot]);
    }
    return floor_;
  }

  void commit(const CommandBatch& commands, Checkpoint& after) override {
    CommandErrors errors;
    try {
      constexpr std::size_t kReplidPrefixSize = 8;
      replid_prefix_ = after.position.replid.substr(0, kReplidPrefixSize);
      apply(commands, std::min(after.position.last_write_offset, after.position.get_applied_offset()),
            errors);
    } catch (const Error&) {
      // A command that has failed in its transaction will not come again.
      if (std::ranges::none_of(errors.commands, &CommandErrors::Command::has_run)) throw;
      errors.is_partial = true;
    }
    if (!errors.commands.empty()) throw CommandErrors(std::move(errors));
    // A floor is written only after the replies.
    after.unanswered_bytes = 0;
    write_floors(after);
  }

  void drain() override {}
  [[nodiscard]] bool is_drained() const override { return true; }
  [[nodiscard]] bool is_slot_ahead(std::uint16_t slot, std::uint64_t offset) const override {
    return reached_[slot] >= offset;
  }
  [[nodiscard]] std::uint64_t get_max_slot_offset() const override { return std::ranges::max(reached_); }
  void for_each_slot_offset(
      const std::function<void(std::string_view, std::uint64_t)>& handler) const override {
    for (const auto& [replid_prefix, offset] : max_offset_by_replid_) handler(replid_prefix, offset);
  }
  // Each slot costs three commands more.
  [[nodiscard]] std::size_t get_full_batch_size() const override { return 150'000; }

  // The floors go first, so that no job resumes with half of the offsets.
  void erase() override {
    for (const bool floors : {true, false}) client_.require_all(for_each_slot("DEL", floors));
    floor_.reset();
    std::ranges::fill(reached_, 0);
  }

 private:
  struct Sent {
    std::uint16_t slot;
    std::size_t server;
    std::size_t command_count;
  };

  [[nodiscard]] std::vector<Request> for_each_slot(const std::string& verb, bool floors) const {
    std::vector<Request> requests;
    requests.reserve(kSlotCount);
    for (std::uint16_t slot = 0; slot < kSlotCount; ++slot)
      requests.push_back({slot, {verb, floors ? floor_prefix_ + tag_for_slot(slot) : offset_keys_[slot]}});
    return requests;
  }

  // Each master keeps the slot that it has, or gets its last, which resharding tools move last.
  [[nodiscard]] std::vector<std::uint16_t> choose_copy_slots() const {
    std::map<std::size_t, std::uint16_t> chosen;
    for (const std::uint16_t slot : floor_ ? floor_->copy_slots : std::vector<std::uint16_t>())
      chosen.emplace(servers_.owner(slot), slot);
    for (std::uint16_t slot = kSlotCount; slot-- > 0 && (has_moved_ || chosen.empty() || !floor_);)
      chosen.emplace(servers_.owner(slot), slot);
    std::vector<std::uint16_t> slots;
    slots.reserve(chosen.size());
    for (const auto& [server, slot] : chosen) slots.push_back(slot);
    std::ranges::sort(slots);
    return slots;
  }

  void write_floors(Checkpoint& checkpoint) {
    const std::vector<std::uint16_t> slots = choose_copy_slots();
    const auto write = [&](const std::vector<std::uint16_t>& listed) {
      checkpoint.run = lock_.run();
      checkpoint.sequence = floor_ ? floor_->sequence + 1 : 1;
      checkpoint.copy_slots = listed;
      const std::string stored = checkpoint.encode();
      std::vector<Request> requests;
      requests.reserve(slots.size());
      for (const std::uint16_t slot : slots)
        requests.push_back({slot, {"SET", floor_prefix_ + tag_for_slot(slot), stored}});
      client_.require_all(requests);
      floor_ = checkpoint;
    };
    // A floor is listed only once it exists.
    if (floor_ && floor_->copy_slots != slots) write(std::vector(floor_->copy_slots));
    write(slots);
    has_moved_ = false;
  }

  void apply(const CommandBatch& commands, std::uint64_t offset, CommandErrors& errors) {
    std::vector<std::uint16_t> slots = group_by_slot(commands);
    for (target::Backoff backoff(servers_.settings().uri.link.read_timeout); !slots.empty();) {
      CommandErrors waiting;
      const auto began = std::chrono::steady_clock::now();
      const std::vector<Sent> sent = send(commands, slots, offset);
      count(metrics::Metric::sent, sent, began);
      std::vector<Sent> committed;
      const std::size_t before = std::exchange(slots, {}).size();
      std::span<const std::uint64_t> offsets = offsets_;
      for (const Sent& transaction : sent) {
        CommandErrors slot_errors;
        if (read_transaction(client_.at(transaction.server), offsets.first(transaction.command_count),
                             slot_errors)) {
          reached_[transaction.slot] = std::max(reached_[transaction.slot], offset);
          committed.push_back(transaction);
        } else if (!slot_errors.commands.empty() &&
                   can_wait(slot_errors.commands.front().reply, transaction.server)) {
          slots.push_back(transaction.slot);
          waiting = std::exchange(slot_errors, {});
        }
        offsets = offsets.subspan(transaction.command_count);
        std::ranges::move(slot_errors.commands, std::back_inserter(errors.commands));
        if (!slot_errors.server.empty()) errors.server = slot_errors.server;
      }
      count(metrics::Metric::confirmed, committed, began);
      if (slots.size() < before) backoff.renew();
      if (slots.empty() || backoff.pause(client_.stop())) continue;
      errors.server = waiting.server;
      errors.commands.push_back(waiting.commands.front());
      break;
    }
  }

  void count(metrics::Metric metric, std::span<const Sent> transactions,
             std::chrono::steady_clock::time_point began) const {
    if (servers_.settings().board == nullptr) return;
    std::map<std::size_t, std::uint64_t> commands;
    for (const Sent& transaction : transactions) {
      for (std::uint32_t index = first_[transaction.slot]; index != kNone; index = next_[index])
        ++commands[transaction.server];
    }
    for (const auto& [server, amount] : commands) servers_.count(metric, server, amount, began);
  }

  // A slot that is on the move has its keys on two nodes, so its transaction waits until the move is over.
  bool can_wait(const std::string& text, std::size_t server) {
    const resp::Reply reply = resp::Reply::error(text);
    if (reply.is_error("MOVED") || reply.is_error("ASK")) servers_.count_failures("slot");
    if (reply.is_error("MOVED")) has_moved_ = servers_.follow(reply, server, client_.stop()).has_value();
    return reply.is_error("MOVED") || reply.is_error("ASK") || reply.is_error("TRYAGAIN");
  }

  // Returns the slots in the order of their first command, which mixes the servers.
  std::vector<std::uint16_t> group_by_slot(const CommandBatch& commands) {
    std::vector<std::uint16_t> slots;
    next_.assign(commands.entries().size(), kNone);
    for (const CommandBatch::Entry& entry : commands.entries()) first_[entry.slot] = kNone;
    for (std::uint32_t index = 0; index < commands.entries().size(); ++index) {
      const CommandBatch::Entry& entry = commands.entries()[index];
      if (is_slot_ahead(entry.slot, entry.offset)) continue;
      if (first_[entry.slot] == kNone) slots.push_back(entry.slot);
      (first_[entry.slot] == kNone ? first_[entry.slot] : next_[last_[entry.slot]]) = index;
      last_[entry.slot] = index;
    }
    return slots;
  }

  std::vector<Sent> send(const CommandBatch& commands, const std::vector<std::uint16_t>& slots,
                         std::uint64_t offset) {
    constexpr std::size_t kChunkBytes = 64 * limits::kKiB;
    std::map<std::size_t, Outlet> outlets;
    std::vector<Sent> sent;
    offsets_.clear();
    const std::string slot_value = fmt::format("{} {}", offset, replid_prefix_);
    for (const std::uint16_t slot : slots) {
      const std::size_t server = servers_.owner(slot);
      Outlet& out = outlets
                        .try_emplace(server, kChunkBytes,
                                     [this, server](PaddedView bytes) { client_.at(server).write(bytes); })
                        .first->second;
      const std::size_t before = offsets_.size();
      std::uint32_t db = 0;
      const auto select = [&](std::uint32_t requested_db) {
        if (std::exchange(db, requested_db) == requested_db) return;
        write_command(out, "select", db);
        offsets_.push_back(CommandBatch::kInternal);
      };
      write_command(out, "multi");
      for (std::uint32_t index = first_[slot]; index != kNone; index = next_[index]) {
        select(commands.entries()[index].db);
        commands.write(commands.entries()[index], out);
        offsets_.push_back(commands.entries()[index].offset);
      }
      select(0);
      write_command(
          out, "set", offset_keys_[slot],
          reached_[slot] > offset ? fmt::format("{} {}", reached_[slot], replid_prefix_) : slot_value);
      offsets_.push_back(CommandBatch::kInternal);
      write_command(out, "exec");
      sent.push_back({slot, server, offsets_.size() - before});
    }
    for (auto& [server, out] : outlets) out.flush();
    return sent;
  }

  target::Client client_;
  target::Servers& servers_;
  const JobLock& lock_;
  std::size_t shard_;
  std::string floor_prefix_;
  std::vector<std::string> offset_keys_;
  std::optional<Checkpoint> floor_;
  bool has_moved_ = true;
  std::string replid_prefix_;
  /// As `open` has found them.
  std::map<std::string, std::uint64_t> max_offset_by_replid_;
  std::vector<std::uint64_t> reached_ = std::vector<std::uint64_t>(kSlotCount);
  /// For each slot, a list of its commands in the batch.
  std::vector<std::uint32_t> first_ = std::vector<std::uint32_t>(kSlotCount);
  std::vector<std::uint32_t> last_ = std::vector<std::uint32_t>(kSlotCount);
  std::vector<std::uint32_t> next_;
  std::vector<std::uint64_t> offsets_;
};

}  // namespace

std::unique_ptr<Applier> make_cluster_applier(target::Destination& destination, const JobLock& lock,
                                              std::size_t shard) {
  return std::make_unique<ClusterApplier>(destination, lock, shard);
}

}  // namespace rdbkit::sync
