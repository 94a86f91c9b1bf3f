#pragma once

#include "rdbkit/net/uri.h"
#include "rdbkit/rows/reader.h"
#include "rdbkit/rows/recipe.h"

namespace rdbkit::rows {

/// What a configuration of Embulk's `key_to_redis` asks for.
struct EmbulkJob {
  std::vector<std::string> files;
  ReadSettings reading;
  Recipe recipe;
  net::Endpoint server;
  bool clears_set = false;
};

/// Throws a config Error that names the line of what is wrong, or of what would make other members here.
[[nodiscard]] EmbulkJob read_embulk_config(const std::string& path);

}  // namespace rdbkit::rows
