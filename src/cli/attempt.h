#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "progress.h"
#include "rdbkit/flow/driver.h"
#include "rdbkit/flow/passes.h"
#include "rdbkit/source/duplicates.h"
#include "rdbkit/source/inputs.h"
#include "session.h"

namespace rdbkit::cli {

/// One try at a job, with its own inputs and temporary files.
class Attempt {
 public:
  /// What a job reads.
  struct Plan {
    std::vector<source::Origin> origins{};
    source::ScanChoice choice{};
    /// A server that the job needs beside its sources.
    std::optional<net::Uri> other_server{};
  };

  /// Runs `job` until it ends without a link Error, or the servers' retries are used up. It is not repeated
  /// once it has read from a pipe or written to one.
  static void repeat(Session& session, const Plan& plan, const std::function<void(Attempt&)>& job);

  [[nodiscard]] source::Inputs& inputs() { return inputs_; }
  [[nodiscard]] io::Spool& spool() { return spool_; }
  [[nodiscard]] const Stop& stop() const { return stop_; }

  [[nodiscard]] source::Environment environment() {
    return {spool_, stop_, [this](const std::string& what) { show_waiting(what); }};
  }
  /// Whether a link Error from now on may start the job again.
  void allow_repeat(bool is_allowed) { may_repeat_ = is_allowed; }

  /// Starts the live sources. Unless the output vanishes on failure, they are received whole first, so that
  /// a lost link never cuts off what someone may be reading.
  void connect(io::ByteSink::Kind output);

  /// These run the driver with the session's threads and progress line. Only `transfer` enters the accounts.
  void verify(flow::Source& source);
  /// Readies `duplicates` for the pass that writes. If its policy is to fail, throws at the first one.
  void find_duplicates(const flow::Selector* selector, source::DuplicateFinder& duplicates);
  void transfer(flow::Source& source, const flow::Selector* selector, flow::Output& output);
  /// For sources that never block. A pass that fails leaves the attempt usable.
  [[nodiscard]] flow::Drive drive();
  /// Warns of what the session's accounts show to be missing.
  void conclude();
  void show_stream(std::uint64_t lag_bytes);
  void clear_progress() { Progress::erase_line(); }

 private:
  Attempt(Session& session, const Plan& plan);

  [[nodiscard]] flow::Job job_for(std::string activity, flow::Source& source, const flow::Selector* selector,
                                  Stop& stop);
  void show_waiting(const std::string& what);

  Session& session_;
  Stop stop_;
  io::Spool spool_;
  Progress progress_;
  bool may_repeat_ = true;
  bool has_told_of_waiting_ = false;
  source::Inputs inputs_;
};

}  // namespace rdbkit::cli
