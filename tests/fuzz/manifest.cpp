#include "source/manifest.h"

#include "fuzz.h"

void rdbkit::fuzz::run(PaddedView input) {
  // A manifest cannot lead out of its folder.
  for (const auto& part : source::parse_manifest(input, "manifest")) {
    require(!part.file_name.contains('/'));
  }
}
