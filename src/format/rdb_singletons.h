#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "rdbkit/flow/output.h"

namespace rdbkit::format {

/// Keeps a dump from getting two libraries of one name, or a module's aux data from two sources.
/// Identical ones count as one, and the policy decides between others.
class Singletons {
 public:
  explicit Singletons(flow::OnDuplicate policy) : policy_(policy) {}

  /// Whether to write it now.
  [[nodiscard]] bool admit_library(std::string_view code, flow::Tally& tally);
  [[nodiscard]] bool admit_module_aux(const rdb::Record& record, std::size_t source_index,
                                      flow::Tally& tally);
  /// The libraries that had to wait for the end, since a later one might have replaced them.
  /// Throws if two libraries register the same function.
  [[nodiscard]] std::vector<std::string_view> finish() const;

 private:
  struct ModuleAux {
    std::size_t source_index;
    std::set<std::uint64_t> checksums;
  };

  flow::OnDuplicate policy_;
  std::map<std::string, std::string> libraries_;
  std::map<std::string, ModuleAux> module_aux_;
};

}  // namespace rdbkit::format
