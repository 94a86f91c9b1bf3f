// Each batch is `WATCH checkpoint, GET checkpoint, MULTI, commands, SET checkpoint, EXEC`. Its EXEC is held
// back until the one before has succeeded and GET has shown our own last value: otherwise a batch could
// commit behind one that was refused, or behind another copy of the job.
#include <utility>

#include "applier.h"
#include "rdbkit/convert/command.h"

namespace rdbkit::sync {
namespace {

using convert::write_command;

class SingleApplier final : public Applier {
 public:
  SingleApplier(target::Destination& destination, const JobLock& lock, std::size_t shard)
      : client_(destination.new_client()),
        master_(destination.servers().owner(0)),
        spool_(destination.spool()),
        lock_(lock),
        key_(lock.keys().checkpoint(shard)) {}

  std::optional<Checkpoint> read() override {
    const resp::Reply reply = client_.require(master_, {"GET", key_});
    stored_ = reply.text;
    return reply.kind == resp::Reply::Kind::nil ? std::nullopt : std::optional(Checkpoint::decode(stored_));
  }

  // Writing the checkpoint spoils every transaction that is waiting for its EXEC.
  std::optional<Checkpoint> open() override {
    std::optional<Checkpoint> checkpoint = read();
    if (!checkpoint) return checkpoint;
    lock_.check(checkpoint->run);
    commit(CommandBatch(spool_), *checkpoint);
    drain();
    return checkpoint;
  }

  void commit(const CommandBatch& commands, Checkpoint& after) override {
    after.run = lock_.run();
    ++after.sequence;
    std::string stored = after.encode();
    const auto began = std::chrono::steady_clock::now();
    std::vector<std::uint64_t> offsets = send(commands, stored);
    client_.servers().count(metrics::Metric::sent, master_, commands.entries().size(), began);
    drain();
    if (read_watched_key() != std::exchange(stored_, std::move(stored))) fail_changed();
    if (commands.required_registry && read_watched_key() != *commands.required_registry) fail_changed();
    server_->write("*1\r\n$4\r\nEXEC\r\n");
    offsets_ = std::move(offsets);
    command_count_ = commands.entries().size();
    began_ = began;
  }

  void drain() override {
    if (offsets_.empty()) return;
    CommandErrors errors;
    const bool has_committed = read_transaction(*server_, std::exchange(offsets_, {}), errors);
    if (!errors.commands.empty()) throw CommandErrors(std::move(errors));
    if (!has_committed) fail_changed();
    client_.servers().count(metrics::Metric::confirmed, master_, command_count_, began_);
  }

  [[nodiscard]] bool is_drained() const override { return offsets_.empty(); }
  [[nodiscard]] bool is_slot_ahead(std::uint16_t /*slot*/, std::uint64_t /*offset*/) const override {
    return false;
  }
  [[nodiscard]] std::uint64_t get_max_slot_offset() const override { return 0; }
  // The target answers nobody else while it runs them.
  [[nodiscard]] std::size_t get_full_batch_size() const override { return 2000; }
  void erase() override { client_.require(master_, {"DEL", key_}); }

 private:
  // Returns the offset of each command in the transaction.
  std::vector<std::uint64_t> send(const CommandBatch& commands, const std::string& stored) {
    if (server_ == nullptr) server_ = &client_.at(master_);
    std::vector<std::uint64_t> offsets;
    offsets.reserve(commands.entries().size() + 3);
    std::uint32_t db = 0;
    const auto select = [&](std::uint32_t requested_db) {
      if (std::exchange(db, requested_db) == requested_db) return;
      write_command(out_, "select", db);
      offsets.push_back(CommandBatch::kInternal);
    };
    write_command(out_, "watch", key_);
    write_command(out_, "get", key_);
    if (commands.required_registry) {
      write_command(out_, "watch", JobKeys::kRegistry);
      write_command(out_, "get", JobKeys::kRegistry);
    }
    write_command(out_, "multi");
    for (std::size_t index = 0; index < commands.entries().size(); ++index) {
      select(commands.entries()[index].db);
      commands.write(commands.entries()[index], out_);
      offsets.push_back(commands.entries()[index].offset);
    }
    select(0);
    write_command(out_, "set", key_, stored);
    offsets.push_back(CommandBatch::kInternal);
    out_.flush();
    return offsets;
  }

  // Reads the replies to WATCH and GET.
  std::string read_watched_key() {
    const resp::Reply watched = server_->receive();
    const resp::Reply found = server_->receive();
    for (const resp::Reply* reply : {&watched, &found}) {
      if (reply->is_error())
        throw CommandErrors{server_->name(), {{CommandBatch::kInternal, false, reply->text}}};
    }
    return found.text;
  }

  [[noreturn]] void fail_changed() const {
    fail(ErrorKind::link, "the job's state on {} was changed by someone else", server_->name());
  }

  target::Client client_;
  std::size_t master_;
  io::Spool& spool_;
  const JobLock& lock_;
  std::string key_;
  net::Connection* server_ = nullptr;
  Outlet out_{limits::kBatchBytes, [this](PaddedView bytes) { server_->write(bytes); }};
  std::string stored_;
  /// Of the transaction whose replies are still to come.
  std::vector<std::uint64_t> offsets_;
  std::size_t command_count_ = 0;
  std::chrono::steady_clock::time_point began_;
};

}  // namespace

std::unique_ptr<Applier> make_single_applier(target::Destination& destination, const JobLock& lock,
                                             std::size_t shard) {
  return std::make_unique<SingleApplier>(destination, lock, shard);
}

}  // namespace rdbkit::sync
