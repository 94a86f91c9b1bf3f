#pragma once

#include <span>
#include <string>
#include <vector>

#include "rdbkit/cli/conf.h"
#include "rdbkit/source/feed.h"
#include "rdbkit/source/inputs.h"
#include "session.h"

namespace rdbkit::cli {

[[nodiscard]] OptionGroup source_options();
/// Those of them that concern the links to servers, whichever way those are read.
[[nodiscard]] OptionGroup link_options();
[[nodiscard]] source::FeedSettings feed_settings(const net::LinkSettings& link, const Conf& conf);

/// Each side has its own password and keystore.
enum class Side : std::uint8_t { source, target };

/// A server's URI, with the conf file and the environment below it and the options above.
[[nodiscard]] net::Uri server_uri(const std::string& text, Side side, Session& session);
[[nodiscard]] std::vector<source::Origin> origins_of(std::span<const std::string> names, Session& session,
                                                     bool limits_snapshots = true);

}  // namespace rdbkit::cli
