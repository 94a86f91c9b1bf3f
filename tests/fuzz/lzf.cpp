// Both expanders must refuse the same input, and otherwise give the same bytes.

#include "rdbkit/base/lzf.h"

#include "fuzz.h"

void rdbkit::fuzz::run(PaddedView input) {
  const std::size_t chunk = take_choice(input, 256) + 1;
  std::size_t size = take_choice(input, 256);
  size += take_choice(input, 256) * 256;

  const auto at_once = result_of([&] {
    Buffer out;
    return std::string(lzf::expand(input, size, out));
  });
  const auto in_chunks = result_of([&] {
    std::string out;
    const ChunkHandler append = [&](PaddedView bytes) { out += bytes; };
    lzf::Expander expander(size, append);
    for (std::size_t at = 0; at < input.size(); at += chunk) expander.feed(input.substr(at, chunk));
    expander.finish();
    return out;
  });
  require(at_once == in_chunks);
}
