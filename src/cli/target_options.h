#pragma once

#include <set>

#include "rdbkit/cluster/nodes.h"
#include "rdbkit/filter/key_filter.h"
#include "rdbkit/target/settings.h"
#include "session.h"

/// What rmt and rst share: the options that name a target and say how to write to it.
namespace rdbkit::cli {

[[nodiscard]] OptionGroup target_options();
/// The session must outlive the result.
[[nodiscard]] target::Settings target_settings(Session& session, const filter::Rules& rules);

/// The first few keys that a target has already, for the message about them.
class ExistingKeys {
 public:
  void add(std::uint64_t db, std::string_view key);
  void clear() { names_.clear(); }
  /// Throws an Error, or warns, as the settings say.
  void conclude(std::uint64_t count, const std::set<std::string>& libraries, const target::Settings& settings,
                Session& session) const;

 private:
  std::vector<std::string> names_;
};

/// The file that `--config` names. Throws a usage Error if it cannot be read.
[[nodiscard]] std::vector<cluster::Node> read_nodes_conf(const std::string& path);

}  // namespace rdbkit::cli
