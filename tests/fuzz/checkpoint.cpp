// What rst and ret store. Once read, it must be written in a form that reads the same.

#include "sync/state/checkpoint.h"

#include "fuzz.h"
#include "rdbkit/plugin/position.h"

void rdbkit::fuzz::run(PaddedView input) {
  if (const auto position = plugin::Position::parse(input)) {
    std::string text;
    position->write_to(text);
    require(plugin::Position::parse(text).has_value());
  }
  const std::string stored = sync::Checkpoint::decode(input).encode();
  require(result_of([&] { return sync::Checkpoint::decode(stored).encode(); }) == stored);
}
