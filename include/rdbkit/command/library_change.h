#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rdbkit/convert/target.h"
#include "rdbkit/resp/command.h"

namespace rdbkit::command {

/// The effect of FUNCTION LOAD, DELETE, FLUSH or RESTORE, in a form that suits every server version.
struct LibraryChange {
  /// Comes before the loads.
  bool deletes_all = false;
  std::optional<std::string> deleted_name;
  std::vector<std::string> loaded_codes;

  /// Throws a corrupt Error for a damaged payload.
  [[nodiscard]] static LibraryChange parse(const resp::Command& command);
  /// Removes the libraries that `target` cannot load. Each is a loss.
  void remove_unloadable(const convert::Target& target, rdb::LossCounts& losses);
};

}  // namespace rdbkit::command
