#include "rdbkit/target/destination.h"

#include "rdbkit/base/text.h"
#include "rdbkit/target/evictions.h"
#include "rdbkit/target/libraries.h"
#include "rdbkit/target/preflight.h"
#include "replicas.h"

namespace rdbkit::target {
namespace {

Abilities abilities_of(Client& client) {
  for (std::int64_t failures = 1;; ++failures) {
    try {
      return Abilities(client);
    } catch (const Replaced&) {
      if (failures == client.servers().settings().uri.link.attempts) throw;
      client.servers().start_over(client.stop());
    }
  }
}

// So that a failover right after the job loses nothing.
void wait_for_replicas(Client& client) {
  for (const std::size_t master : client.servers().masters()) {
    if (client.servers().first_info(master).empty() ||
        net::replicas_in(client.call(master, {"INFO", "replication"}).text).empty())
      continue;
    if (wait_for_replica_offsets(client, master, 1, std::chrono::seconds(5)) == 0) {
      client.servers().settings().warn(
          fmt::format("no replica of {} has confirmed the keys yet", client.at(master).name()));
    }
  }
}

}  // namespace

Destination::Destination(Settings settings, io::Spool& spool, const Stop& stop)
    : settings_(std::move(settings)),
      spool_(spool),
      stop_(stop),
      servers_(settings_, stop),
      client_(servers_, stop),
      abilities_(abilities_of(client_)) {}

std::set<std::string> Destination::load(const flow::Passes& source, const Inventory& inventory, Task task,
                                        flow::Tally& tally, const std::function<void()>& on_restart) {
  std::uint64_t replaced_count = 0;
  for (std::int64_t failures = 1;; ++failures) {
    try {
      if (failures == 1) {
        task.target_was_empty = task.target_was_empty || !holds_keys(client_);
        replaced_count = count_replaced_keys(source, task);
      }
      LibraryLoader libraries(inventory, client_);
      libraries.load();
      tally = {};
      tally.losses = inventory.tally.losses;
      tally.duplicate_libraries = inventory.tally.duplicate_libraries;
      tally.keys_replaced = replaced_count;
      Loader(servers_, abilities_, spool_, stop_).run(source, task, tally);
      tally.losses[rdb::Loss::evicted_key] = confirm_load(source, task);
      // A master may have joined meanwhile.
      libraries.load();
      tally.existing_libraries = libraries.left_out().size();
      return libraries.left_out();
    } catch (const Replaced& error) {
      if (failures == settings_.uri.link.attempts) throw;
      settings_.warn(fmt::format("{}, and may have lost keys; writing them all again", error.what()));
    }
    servers_.start_over(stop_);
    if (task.purpose == Task::Purpose::write) task.purpose = Task::Purpose::write_again;
    on_restart();
  }
}

// A pass of its own, since a command that is sent again would find the job's own key.
std::uint64_t Destination::count_replaced_keys(const flow::Passes& source, const Task& task) {
  if (!task.counts_replaced_keys || task.target_was_empty || settings_.on_existing_key != OnExisting::replace)
    return 0;
  std::uint64_t count = 0;
  const auto count_key = [&, now_ms = servers_.get_time_ms()](const flow::Batch& /*batch*/,
                                                              const rdb::Record& key) {
    const bool is_expired = !task.map_deadline && key.is_due(now_ms);
    if (!is_expired && !abilities_.dialect.lacks(key.type)) ++count;
  };
  try {
    visit(source, {.purpose = Task::Purpose::find, .on_existing = count_key});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::refused) throw;
    settings_.warn(fmt::format("replaced keys are not counted: {}", error.cause()));
  }
  return count;
}

std::uint64_t Destination::confirm_load(const flow::Passes& source, const Task& task) {
  wait_for_replicas(client_);
  const std::uint64_t evicted_count =
      count_evictions(client_, !settings_.allow_loss && !settings_.tolerates_other_evictions);
  if (servers_.tell_of_losses() && (evicted_count == 0 || settings_.allow_loss)) return evicted_count;

  const std::uint64_t missing_count = count_vanished([&] {
    flow::Tally found;
    Loader(servers_, abilities_, spool_, stop_)
        .run(source, {Task::Purpose::confirm, task.map_deadline}, found);
    return found.losses[rdb::Loss::evicted_key];
  });
  if (evicted_count > 0 && missing_count == 0)
    settings_.warn(fmt::format("the target has evicted {} other keys during the load", evicted_count));
  return missing_count;
}

std::uint64_t Destination::count_vanished(const std::function<std::uint64_t()>& ask) const {
  std::uint64_t count = 0;
  try {
    count = ask();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::refused) throw;
    if (settings_.allow_loss) {
      settings_.warn(fmt::format("the target's evictions and restarts cannot be seen: {}", error.cause()));
    } else if (!settings_.is_verified) {
      throw error.with_advice(
          "; the job cannot check that its keys were not evicted, which --allow-loss accepts");
    }
  }
  if (count == 0 || settings_.allow_loss) return count;
  fail(ErrorKind::loss,
       "{} keys that the target had confirmed are gone, or have lost elements: it has evicted them or "
       "restarted, or someone has "
       "deleted them; --allow-loss accepts that",
       count);
}

std::uint64_t Destination::confirm() {
  wait_for_replicas(client_);
  return confirm_writes(client_);
}

LastingKeys* Destination::lasting_keys() {
  if (!lasting_keys_ && !servers_.tell_of_losses()) lasting_keys_.emplace(spool_, servers_.get_time_ms());
  return lasting_keys_ ? &*lasting_keys_ : nullptr;
}

std::uint64_t Destination::confirm_commands() {
  const std::uint64_t evicted = confirm();
  LastingKeys* const keys = lasting_keys();
  if (keys == nullptr) return evicted;
  return count_vanished([&] { return keys->count_missing(client_); });
}

void Destination::visit(const flow::Passes& source, Task task) {
  flow::Tally unused;
  Loader(servers_, abilities_, spool_, stop_).run(source, std::move(task), unused);
}

}  // namespace rdbkit::target
