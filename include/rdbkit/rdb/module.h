#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "rdbkit/io/cursor.h"

/// A module's data is a series of items, each a tag and a value, up to tag 0. So it can be stepped over
/// and copied without the module.
namespace rdbkit::rdb {

enum class ModuleTag : std::uint8_t { end, signed_integer, unsigned_integer, float32, float64, string };

/// Nine 6-bit characters and a 10-bit encoding version.
struct ModuleId {
  std::uint64_t bits = 0;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] unsigned version() const { return bits & 1023; }
  [[nodiscard]] bool is_vector_set() const { return version() == 0 && name() == "vectorset"; }
};

[[nodiscard]] ModuleTag read_module_tag(io::Cursor& in);

/// Reads up to and including the end tag. `read_string` must consume one string.
void read_module_items(io::Cursor& in, const std::function<void(io::Cursor&)>& read_string);
void skip_module_items(io::Cursor& in);

/// What follows the opcode of a key's metadata: a count, then a u32 class and items for each.
void skip_key_metadata(io::Cursor& in);

}  // namespace rdbkit::rdb
