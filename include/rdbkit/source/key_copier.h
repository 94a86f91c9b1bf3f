#pragma once

#include <span>

#include "rdbkit/command/command_table.h"
#include "rdbkit/source/feed.h"
#include "rdbkit/source/scratch_dump.h"

namespace rdbkit::source {

class KeyFetcher;

/// Asks a server which arguments of a command are keys. An error reply is thrown.
[[nodiscard]] command::KeyIndexes query_command_keys(net::Connection& server, const resp::Command& command);

/// Asks the server behind a feed for what its stream does not tell.
class KeyCopier {
 public:
  struct Key {
    std::uint64_t db;
    std::string_view name;
    /// Set by `copy`: the place in the stream at which the key was as it is copied.
    std::uint64_t offset = 0;
  };

  /// Connects. `version` is that of the source's snapshot. `stop` must outlive the copier.
  KeyCopier(const Feed& feed, std::uint64_t version, const Stop& stop);
  ~KeyCopier();

  /// Of the dump that its copies need.
  [[nodiscard]] rdb::Family family() const { return family_; }

  /// Writes those of `keys` that exist to `dump`, and puts `keys` in another order.
  void copy(std::span<Key> keys, ScratchDump& dump);
  /// The RDB version of the source's payloads, once `copy` has found a key.
  [[nodiscard]] int get_payload_version() const;
  /// A replica hides a key that is due, although its master may have renewed it.
  [[nodiscard]] bool may_hide_keys() const { return is_replica_; }

  /// For a command that our table lacks.
  [[nodiscard]] command::KeyIndexes find_keys(const resp::Command& command) {
    return query_command_keys(server_, command);
  }
  /// Whether it says that a stream has no such entry now.
  [[nodiscard]] bool lacks_entry(std::uint64_t db, std::string_view key, std::string_view id);

  void check_slots() { shard_.check_slots(server_); }

 private:
  void select(std::uint64_t db);
  void request(std::span<const Key> keys);
  void receive(std::span<Key> keys, ScratchDump& dump);

  Shard shard_;
  net::Connection server_;
  rdb::Family family_;
  std::unique_ptr<KeyFetcher> fetcher_;
  std::uint64_t db_ = 0;
  bool is_replica_ = false;
};

}  // namespace rdbkit::source
