#include "rdbkit/net/uri.h"

#include "fuzz.h"
#include "rdbkit/base/text.h"

void rdbkit::fuzz::run(PaddedView input) {
  (void)net::file_path_of(input);
  (void)net::Endpoint::parse(input, 1);
  // `passwordFile` would read whatever path the fuzzer makes up.
  if (lower_case(input).contains("file")) return;
  require(!net::parse_uri(input, {}).endpoints.empty());
}
