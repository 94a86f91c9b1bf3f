#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rdbkit {

/// Returns the end. `out` must have room for four thirds of the bytes, and five more.
char* put_base64(char* out, std::string_view bytes);
[[nodiscard]] std::string to_base64(std::string_view bytes);
/// nullopt if it is not base64.
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

}  // namespace rdbkit
