#pragma once

#include <functional>

#include "rdbkit/net/connection.h"

namespace rdbkit::source {

/// A run of SCAN, or of one of its kin.
struct Pages {
  /// The words before the cursor, and those after it.
  std::vector<std::string_view> command;
  std::vector<std::string_view> options;
  /// If the handler sends nothing, the server works on the next page meanwhile.
  bool leaves_link_alone;
};

/// An error reply in place of a page is returned as the error.
[[nodiscard]] std::expected<void, resp::Reply> for_each_page(
    net::Connection& server, const Pages& pages,
    const std::function<void(const std::vector<resp::Reply>&)>& handler);

}  // namespace rdbkit::source
