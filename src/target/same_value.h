#pragma once

#include "key_commands.h"

namespace rdbkit::target {

/// Reads a payload of `size` bytes from `in`, and tells whether it means the same as `key` does on the
/// target.
[[nodiscard]] bool is_same_value(const rdb::Record& key, io::Cursor& in, std::uint64_t size,
                                 KeyCommands& commands, io::Spool& spool);

/// Reads the replies to the expiry query `unit`. Returns the first error reply; otherwise nil if the key does
/// not exist, 1 if it has the expiry time that we send for `key`, and 0 if it has another.
[[nodiscard]] resp::Reply compare_expiry(const rdb::Record& key, const Unit& unit, net::Connection& server,
                                         const KeyCommands& commands);

}  // namespace rdbkit::target
