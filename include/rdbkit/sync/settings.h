#pragma once

#include "rdbkit/filter/key_filter.h"
#include "rdbkit/source/feed.h"
#include "rdbkit/target/settings.h"

namespace rdbkit::sync {

/// How the user wants a source followed.
struct Settings {
  net::Uri source{};
  target::Settings target;
  /// They must drop internal keys.
  filter::Rules rules{};
  /// Tells the job from others of the same source and target. Empty by default.
  std::string name{};
  source::FeedSettings feed{};
  /// What is added to each expiry time on the target, until the job finishes.
  std::int64_t grace_ms = 0;
  /// Whether a snapshot replaces all that the job covers on the target, so that one can be taken at any time.
  bool mirrors = false;
  /// How many keys that it has not written the job may delete at once; unset for the default rule.
  std::optional<std::uint64_t> max_delete{};
  bool starts_over = false;
  bool finishes_when_quiet = false;
  bool stops_on_flush = false;
  /// Whether the caller compares both sides after the finish.
  bool is_verified = false;
  std::string spool_directory{};
};

}  // namespace rdbkit::sync
