#pragma once

#include <vector>

#include "tables.h"

namespace mirror {

/// Does to the tables what a command has done to the source's strings and hashes. Throws std::runtime_error
/// for one that may have changed those in a way that only a server could work out.
void apply(std::uint64_t db, const std::vector<std::string_view>& words, Tables& tables);

}  // namespace mirror
