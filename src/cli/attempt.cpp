#include "attempt.h"

#include <algorithm>
#include <utility>

#include "rdbkit/base/text.h"
#include "rdbkit/net/locate.h"

namespace rdbkit::cli {

void Attempt::repeat(Session& session, const Plan& plan, const std::function<void(Attempt&)>& job) {
  const net::Uri* server = plan.other_server ? &*plan.other_server : nullptr;
  for (const source::Origin& origin : plan.origins) {
    if (const auto* uri = std::get_if<net::Uri>(&origin)) server = uri;
  }

  bool may_repeat = false;
  std::optional<std::string> cause;
  const auto try_once = [&] {
    if (cause) session.start_again(*cause);
    Attempt attempt(session, plan);
    // What a pipe gave is gone.
    const bool has_only_files = std::ranges::all_of(
        attempt.inputs().list(), [](const source::Input& input) { return input.file.has_value(); });
    try {
      job(attempt);
    } catch (const Error& error) {
      may_repeat = has_only_files && attempt.may_repeat_ && !session.has_irrevocable_output();
      cause = error.what();
      throw;
    }
  };
  if (server == nullptr) return try_once();
  net::retry(server->link, session.stop(), try_once, [&] { return may_repeat; });
}

Attempt::Attempt(Session& session, const Plan& plan)
    : session_(session),
      stop_(&session.stop()),
      spool_(session.spool_folder(), session.spool_max_bytes(), stop_, !session.arguments().has("spool-max")),
      inputs_(plan.origins, session.arguments().has("base-only"),
              {spool_, stop_, environment().on_waiting, plan.choice}) {}

void Attempt::show_waiting(const std::string& what) {
  if (session_.shows_progress()) return progress_.show_waiting(what);
  if (!std::exchange(has_told_of_waiting_, true)) session_.say_if_verbose(what);
}

void Attempt::connect(io::ByteSink::Kind output) {
  inputs_.connect();
  if (output != io::ByteSink::Kind::atomic) inputs_.keep(source::Inputs::Keep::snapshots);
}

flow::Job Attempt::job_for(std::string activity, flow::Source& source, const flow::Selector* selector,
                           Stop& stop) {
  flow::Job job = {source, stop, session_.threads(), selector};
  progress_.begin(std::move(activity), source.total_bytes());
  job.on_progress = [this](const flow::Tally& tally) {
    if (session_.shows_progress()) progress_.update(tally);
    if (&tally == &session_.tally()) session_.post_tally();
  };
  return job;
}

void Attempt::verify(flow::Source& source) { flow::verify(job_for("verifying", source, nullptr, stop_)); }

void Attempt::find_duplicates(const flow::Selector* selector, source::DuplicateFinder& duplicates) {
  inputs_.keep(source::Inputs::Keep::pipes_too);
  flow::Tally unused;
  flow::run(job_for("checking", *inputs_.read(), selector, stop_), duplicates, unused);
  // This throws at the first of them, where its name is at hand.
  if (duplicates.must_fail()) verify(*duplicates.without_duplicates(inputs_.read()));
}

void Attempt::transfer(flow::Source& source, const flow::Selector* selector, flow::Output& output) {
  flow::run(job_for("reading", source, selector, stop_), output, session_.tally());
  for (const std::string& warning : source.warnings()) session_.warn(warning);
  conclude();
}

flow::Drive Attempt::drive() {
  return [this](std::string activity, flow::Source& source, const flow::Selector* selector,
                flow::Output& output, flow::Tally& tally) {
    Stop stop(&stop_);
    flow::run(job_for(std::move(activity), source, selector, stop), output, tally);
    if (&tally == &session_.tally()) session_.post_tally();
    for (const std::string& warning : source.warnings()) session_.warn(warning);
  };
}

void Attempt::show_stream(std::uint64_t lag_bytes) {
  const flow::Tally& tally = session_.tally();
  if (session_.shows_progress())
    progress_.show(
        fmt::format("streaming  {} commands  lag {}", tally.commands_written, byte_size(lag_bytes)));
  if (metrics::Board* board = session_.board()) {
    board->set(metrics::Metric::commands, {}, tally.commands_written + tally.commands_filtered);
    board->set(metrics::Metric::lag_bytes, {}, lag_bytes);
  }
}

void Attempt::conclude() {
  const flow::Tally& tally = session_.tally();
  session_.warn_of_losses("key");
  if (tally.duplicate_keys > 0)
    session_.warn(fmt::format("left out duplicate keys: {}", tally.duplicate_keys));
  if (tally.duplicate_libraries > 0)
    session_.warn(fmt::format("left out duplicate libraries: {}", tally.duplicate_libraries));
}

}  // namespace rdbkit::cli
