#pragma once

#include <memory>
#include <vector>

#include "rdbkit/flow/batch.h"

namespace rdbkit::target {

/// One key on its way to the target, and the step that it takes next.
struct Item {
  enum class Step : std::uint8_t {
    write,
    look,              ///< whether the key exists
    compare,           ///< whether it has our value
    compare_deadline,  ///< and our deadline
    set_deadlines,
    remove,
  };

  const rdb::Record* key = nullptr;
  Step step = Step::write;
  /// We may have written it already.
  bool is_in_doubt = false;
  /// Whatever is there may be replaced.
  bool replaces = false;
  /// The target did not have it a moment ago.
  bool was_absent = false;
  /// Its MSETNX has met a key that exists.
  bool goes_alone = false;
  bool needs_asking = false;
  /// How often it has been sent on to another server, and how often its link was lost.
  std::uint8_t redirects = 0;
  std::uint8_t lost_links = 0;
};

/// Keys of one database for one server. `parcel` holds their records.
struct Errand {
  std::shared_ptr<const flow::Batch> parcel;
  std::vector<Item> items;
};

}  // namespace rdbkit::target
