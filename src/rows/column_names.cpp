#include "column_names.h"

#include "rdbkit/base/bytes.h"
#include "rdbkit/base/text.h"

namespace rdbkit::rows {
namespace {

constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

}  // namespace

std::string_view trimmed_name(std::string_view name) {
  for (std::size_t size = 0; size != name.size();) {
    size = name.size();
    name = trim(name);
    if (name.starts_with(kNoBreakSpace)) name.remove_prefix(kNoBreakSpace.size());
    if (name.ends_with(kNoBreakSpace)) name.remove_suffix(kNoBreakSpace.size());
  }
  return name;
}

std::string loose_name(std::string_view name) {
  std::string loose = lower_case(name);
  for (std::size_t at = 0; (at = loose.find(kNoBreakSpace, at)) != std::string::npos;)
    loose.erase(at, kNoBreakSpace.size());
  std::erase_if(loose, [](char letter) { return byte_at(&letter) <= ' '; });
  return loose;
}

}  // namespace rdbkit::rows
