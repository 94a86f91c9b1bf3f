#pragma once

#include <deque>

#include "key_commands.h"
#include "rdbkit/resp/command_cutter.h"

namespace rdbkit::target {

/// Builds a value under another name in its slot, and renames it when it is whole. Until then it has a TTL,
/// so that nothing stays behind for good.
class Staging {
 public:
  /// `server` must have no replies pending.
  Staging(const Item& item, Crew& crew, KeyCommands& commands, net::Connection& server, ChunkHandler send);

  /// Returns the first error reply, after which the connection is of no more use. Otherwise the number is 1
  /// if the key was written, 0 if another of its name exists, and -1 if nothing of it is left.
  [[nodiscard]] resp::Reply run();
  /// Removes what was staged, if the server can be reached at once.
  void clean_up(const net::Endpoint& endpoint) const noexcept;

 private:
  struct Refusal {
    std::string text;
  };

  void build();
  void pass(PaddedView chunk);
  void end_command();
  void read_replies(std::size_t leaving);
  [[nodiscard]] resp::Reply rename();
  [[nodiscard]] std::string name(unsigned lost_links) const;

  const Item& item_;
  Crew& crew_;
  KeyCommands& commands_;
  net::Connection& server_;
  ChunkHandler send_;
  Buffer name_;
  std::string_view remove_verb_;
  resp::CommandCutter cutter_;
  /// For each reply still to come, whether it must be a number above 0.
  std::deque<bool> expected_;
  std::optional<std::chrono::steady_clock::time_point> renewed_;
};

}  // namespace rdbkit::target
