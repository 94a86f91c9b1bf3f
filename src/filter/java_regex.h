#pragma once

#include <string>
#include <string_view>

namespace rdbkit::filter {

/// Rewrites what PCRE2 lacks of Java's syntax, or would silently read otherwise: `\uXXXX`, `\p{Digit}` and
/// its kin, and the unions and intersections of `[a-z[0-9]]` and `[a-z&&[^b]]`.
/// Mistakes are left for PCRE2 to report.
[[nodiscard]] std::string translate_java_regex(std::string_view pattern);

}  // namespace rdbkit::filter
