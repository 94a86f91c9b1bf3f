#include "fields.h"

#include <fmt/format.h>

#include <algorithm>

#include "column_names.h"
#include "rdbkit/base/error.h"

namespace rdbkit::rows {

std::optional<std::string> FieldNames::find(const std::string& name) const {
  if (std::ranges::contains(known_, name)) return name;
  std::optional<std::string> match;
  for (const std::string& known : known_) {
    if (!has_columns_ || loose_name(known) != loose_name(name)) continue;
    if (match) fail(ErrorKind::usage, "\"{}\" could mean the field \"{}\" or \"{}\"", name, *match, known);
    match = known;
  }
  return match;
}

std::string FieldNames::use(const std::string& name) {
  if (const auto match = find(name)) return *match;
  // A path may lead into a field that holds JSON.
  const std::size_t end = std::min(name.size(), name.find_first_of(".["));
  if (const auto outer = find(name.substr(0, end))) return *outer + name.substr(end);
  if (has_columns_)
    fail(ErrorKind::usage, "there is no field \"{}\"; the fields are {}", name,
         fmt::to_string(fmt::join(known_, ", ")).substr(0, 1000));
  wanted_.push_back(name);
  return name;
}

std::string FieldNames::make(const std::string& name, bool is_known_one) {
  if (const auto match = is_known_one ? find(name) : std::nullopt) return *match;
  if (std::ranges::contains(known_, name)) return name;
  return known_.emplace_back(name);
}

void fail_missing(const Row& row, std::string_view name) {
  fail(ErrorKind::corrupt, "it has no value for \"{}\"; its fields are {}", name, row.describe_fields());
}

}  // namespace rdbkit::rows
