#include "rdbkit/flow/tally.h"

#include <algorithm>

namespace rdbkit::flow {

void Tally::add(const Tally& later) {
  keys_read += later.keys_read;
  keys += later.keys;
  losses += later.losses;
  duplicate_keys += later.duplicate_keys;
  duplicate_libraries += later.duplicate_libraries;
  existing_keys += later.existing_keys;
  existing_libraries += later.existing_libraries;
  keys_replaced += later.keys_replaced;
  keys_deleted += later.keys_deleted;
  commands_split += later.commands_split;
  keys_copied_again += later.keys_copied_again;
  commands_written += later.commands_written;
  commands_filtered += later.commands_filtered;
  for (const auto& [name, use] : later.modules) {
    modules[name].keys += use.keys;
    modules[name].bytes += use.bytes;
  }
  input_bytes = std::max(input_bytes, later.input_bytes);
}

}  // namespace rdbkit::flow
