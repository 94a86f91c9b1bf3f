#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rdbkit::source {

struct AofPart {
  std::string file_name;
  bool is_base = false;
};

/// The files that the manifest of an AOF (Redis 7.0 and later) lists, in the order to replay them.
/// A line is `file NAME seq N type T`, in any order and with any further pairs. Throws a corrupt Error.
[[nodiscard]] std::vector<AofPart> parse_manifest(std::string_view text, std::string_view name);

}  // namespace rdbkit::source
