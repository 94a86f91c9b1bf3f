#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "rdbkit/flow/source.h"
#include "rdbkit/net/uri.h"
#include "rdbkit/source/input.h"

namespace rdbkit::source {

class LiveSource;

/// One thing that the user named: a path, or live servers.
using Origin = std::variant<std::string, net::Uri>;

/// All that a job reads, in the order given. After a link Error, the next attempt needs new Inputs.
class Inputs {
 public:
  /// Opens the files, and throws an Error for one that is missing. No server is contacted yet.
  /// With `base_only`, an AOF's commands are left out.
  Inputs(std::vector<Origin> origins, bool base_only, Environment environment);
  /// For inputs that are at hand.
  Inputs(std::vector<Input> inputs, Environment environment);
  ~Inputs();

  [[nodiscard]] const std::vector<Input>& list() const { return inputs_; }
  /// Whether the same key could come twice. A cluster's shards cannot overlap.
  [[nodiscard]] bool may_overlap() const;

  /// Starts the servers' snapshots.
  void connect();
  enum class Keep : std::uint8_t { snapshots, pipes_too };
  /// Copies inputs to the spool, so that they can be read again and no link can fail any more.
  void keep(Keep what);
  /// The highest RDB version, if there is a dump. Requires that no input is a pipe.
  [[nodiscard]] std::optional<int> newest_version() const;

  /// A source of all the inputs, or only of those that can be read again. It must not outlive them.
  [[nodiscard]] std::unique_ptr<flow::Source> read();
  [[nodiscard]] std::unique_ptr<flow::Source> read_repeatable();

 private:
  void finish_live();

  std::vector<Origin> origins_;
  bool base_only_;
  Environment environment_;
  std::vector<std::string> warnings_;
  std::vector<std::unique_ptr<LiveSource>> live_;
  /// After `live_`, since their threads use it and must end first.
  std::vector<Input> inputs_;
  /// For each origin, how many inputs its files make.
  std::vector<std::size_t> file_counts_;
};

}  // namespace rdbkit::source
