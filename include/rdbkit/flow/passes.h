#pragma once

#include <functional>
#include <memory>
#include <string>

#include "rdbkit/flow/output.h"
#include "rdbkit/flow/selector.h"
#include "rdbkit/flow/source.h"

namespace rdbkit::flow {

/// Runs the driver once, with the job's threads and its progress line, which shows `activity`.
using Drive = std::function<void(std::string activity, Source&, const Selector*, Output&, Tally&)>;

/// Records that can be read any number of times, and are the same each time.
struct Passes {
  std::function<std::unique_ptr<Source>()> open;
  const Selector* selector = nullptr;
  Drive drive;

  void run(std::string activity, Output& output, Tally& tally) const {
    drive(std::move(activity), *open(), selector, output, tally);
  }
  void run(std::string activity, Output& output) const {
    Tally unused;
    run(std::move(activity), output, unused);
  }
};

}  // namespace rdbkit::flow
