#pragma once

#include "rdbkit/target/inventory.h"
#include "rdbkit/target/lasting_keys.h"
#include "rdbkit/target/loader.h"

namespace rdbkit::target {

/// A target as a whole: one server or a cluster, and what it can be sent.
class Destination {
 public:
  /// Connects to every master. `spool` and `stop` must outlive it.
  Destination(Settings settings, io::Spool& spool, const Stop& stop);

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] io::Spool& spool() { return spool_; }
  [[nodiscard]] Servers& servers() { return servers_; }
  [[nodiscard]] Abilities& abilities() { return abilities_; }
  /// For the thread that owns the destination.
  [[nodiscard]] Client& client() { return client_; }
  [[nodiscard]] Client new_client() { return {servers_, stop_}; }

  /// Writes the libraries and keys that `inventory` was taken of, and confirms them. A master that is
  /// replaced meanwhile may have lost some, so then all is written again, and `on_restart` is called first.
  /// Returns the names of the libraries that were left as the target had them.
  std::set<std::string> load(const flow::Passes& source, const Inventory& inventory, Task task,
                             flow::Tally& tally, const std::function<void()>& on_restart);
  /// Gives replicas a moment to catch up, and checks as `confirm_writes` does.
  std::uint64_t confirm();
  /// Where to note commands that have run; nullptr if the target tells of its losses by itself.
  [[nodiscard]] LastingKeys* lasting_keys();
  /// As `confirm`, after commands that were noted there.
  [[nodiscard]] std::uint64_t confirm_commands();
  /// One pass of any other purpose.
  void visit(const flow::Passes& source, Task task);

 private:
  [[nodiscard]] std::uint64_t count_replaced_keys(const flow::Passes& source, const Task& task);
  /// Returns the number of evicted keys that count as losses.
  [[nodiscard]] std::uint64_t confirm_load(const flow::Passes& source, const Task& task);
  [[nodiscard]] std::uint64_t count_vanished(const std::function<std::uint64_t()>& ask) const;

  Settings settings_;
  io::Spool& spool_;
  const Stop& stop_;
  Servers servers_;
  Client client_;
  Abilities abilities_;
  std::optional<LastingKeys> lasting_keys_;
};

}  // namespace rdbkit::target
