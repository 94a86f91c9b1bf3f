#include "rdbkit/rdb/array.h"

#include <algorithm>
#include <charconv>

namespace rdbkit::rdb {

PaddedView array_float_text(double value, FloatText& text) {
  char* end = std::to_chars(text.begin(), text.end() - kPadding, value, std::chars_format::fixed).ptr;
  if (std::find(text.data(), end, '.') == end) end = put(end, ".0");
  return PaddedView(text.data(), static_cast<std::size_t>(end - text.data()));
}

}  // namespace rdbkit::rdb
