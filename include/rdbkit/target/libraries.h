#pragma once

#include "rdbkit/target/inventory.h"

namespace rdbkit::target {

/// Gives every master the inventory's libraries and scripts, once.
class LibraryLoader {
 public:
  /// Both must outlive it.
  LibraryLoader(const Inventory& inventory, Client& client) : inventory_(inventory), client_(client) {}

  /// Serves the masters that it has not served yet.
  void load();

  /// The libraries whose name, with other code, or one of whose functions the target had already.
  [[nodiscard]] const std::set<std::string>& left_out() const { return left_out_; }

 private:
  const Inventory& inventory_;
  Client& client_;
  std::set<std::size_t> served_;
  std::set<std::string> left_out_;
};

}  // namespace rdbkit::target
