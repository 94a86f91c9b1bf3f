#include "formats.h"

#include <algorithm>

#include "rdbkit/base/text.h"

namespace rdbkit::format {

std::span<const Format> formats() { return kFormats; }

const Format* find_format(std::string_view name) {
  const auto match = std::ranges::find(formats(), lower_case(name), &Format::name);
  return match == formats().end() ? nullptr : &*match;
}

}  // namespace rdbkit::format
