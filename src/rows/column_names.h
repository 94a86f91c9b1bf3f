#pragma once

#include <string>
#include <string_view>

namespace rdbkit::rows {

/// Without the spaces around it, no-break ones too.
[[nodiscard]] std::string_view trimmed_name(std::string_view name);
/// What stays of a column's name if letter case and spaces do not count.
[[nodiscard]] std::string loose_name(std::string_view name);

}  // namespace rdbkit::rows
