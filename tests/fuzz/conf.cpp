#include "cli/properties.h"
#include "fuzz.h"

void rdbkit::fuzz::run(PaddedView input) {
  std::size_t line = 0;
  for (const auto& property : cli::parse_properties(input, "conf")) {
    require(property.line > line);
    line = property.line;
  }
}
