#pragma once

#include <string_view>

namespace rdbkit::rdb {

/// Returns true if the Lua source `code` reads the variable `name` before any declaration of that name.
/// Comments, strings and table fields do not count.
[[nodiscard]] bool reads_lua_global(std::string_view code, std::string_view name);

}  // namespace rdbkit::rdb
