#include "session.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "bundled_libraries.h"
#include "progress.h"
#include "rdbkit/base/clock.h"
#include "rdbkit/base/ordered_pool.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/file.h"
#include "rdbkit/source/input.h"

namespace rdbkit::cli {
namespace {

using flow::Fate;
using Takes = Option::Takes;

class CountingSink final : public io::ByteSink {
 public:
  CountingSink(std::unique_ptr<ByteSink> sink, std::uint64_t& count, bool& is_irrevocable)
      : sink_(std::move(sink)), count_(count), is_irrevocable_(is_irrevocable) {}

  [[nodiscard]] Kind kind() const override { return sink_->kind(); }
  void write(std::string_view bytes) override {
    is_irrevocable_ = is_irrevocable_ || kind() != Kind::atomic;
    sink_->write(bytes);
    count_ += bytes.size();
  }
  void finish() override { sink_->finish(); }
  void commit() override { sink_->commit(); }
  void revert() noexcept override { sink_->revert(); }

 private:
  std::unique_ptr<ByteSink> sink_;
  std::uint64_t& count_;
  bool& is_irrevocable_;
};

int exit_code_for(const Error& error, int otherwise) {
  if (error.kind() == ErrorKind::usage) return 2;
  if (error.kind() == ErrorKind::closed_pipe) return 128 + SIGPIPE;
  return error.kind() == ErrorKind::interrupted && SignalGuard::caught() != 0 ? 128 + SignalGuard::caught()
                                                                              : otherwise;
}

}  // namespace

OptionGroup session_options() {
  static constexpr auto kOptions = std::to_array<Option>({
      {"report", 0, Takes::value, "FILE", "write counts, time and failures as JSON, also when the job fails"},
      {"quiet", 'q', Takes::nothing, "", "show only warnings and errors"},
      {"verbose", 'v', Takes::nothing, "", "also show the totals"},
      {"threads", 0, Takes::value, "N",
       "default: the cores that this process may use; at most 8 are started"},
      {"spool-dir", 0, Takes::value, "DIR", "for temporary files; default: TMPDIR, else /var/tmp"},
      {"spool-max", 0, Takes::value, "SIZE", "fail if temporary files need more than this, such as 10GB"},
      {"conf", 0, Takes::value, "FILE",
       "default: RDBKIT_CONF, else redis-rdb-cli.conf in ../conf from the program, or in /etc/rdbkit"},
      {"set", 0, Takes::list, "KEY=VALUE", "override a key of the conf file"},
  });
  return {"Running", kOptions};
}

Session::Session(const Usage& usage, Arguments arguments)
    : arguments_(std::move(arguments)), now_ms_(unix_time_ms()), failure_status_(usage.failure_status) {
  configure_bundled_libraries();
  outcome_.tool = usage.tool;
}

int Session::run(const std::function<void()>& job, const std::function<void(const Error&)>& on_failure) {
  if (const auto& answer = arguments_.answer()) {
    run_step([&] { io::open_sink("-")->write(*answer); });
    print_outcome();
    return outcome_.exit_code;
  }
  run_step([&] {
    prepare();
    job();
  });
  if (outcome_.failure && on_failure) run_step([&] { on_failure(*outcome_.failure); });
  run_step([&] { write_report(); });
  print_outcome();
  return outcome_.exit_code;
}

// Keeps the first failure.
void Session::run_step(const std::function<void()>& step) {
  std::optional<Error> failure;
  try {
    return step();
  } catch (const Error& error) {
    failure = error;
  } catch (const std::bad_alloc&) {
    failure = Error(ErrorKind::io, "out of memory");
  } catch (const std::exception& error) {
    failure = Error(ErrorKind::io, error.what());
  }
  if (outcome_.failure) return;
  outcome_.exit_code = exit_code_for(*failure, failure_status_);
  if (failure->key() && outcome_.tally.keys[Fate::failed] == 0) {
    ++outcome_.tally.keys_read;
    ++outcome_.tally.keys[Fate::failed];
  }
  outcome_.failure = std::move(failure);
}

void Session::prepare() {
  open_report();
  if (const auto& problem = arguments_.problem()) throw Error(ErrorKind::usage, *problem);

  conf_ = std::make_unique<Conf>(arguments_);
  outcome_.warnings = conf_->warnings();
  const bool quiet = arguments_.has("quiet");
  verbose_ = arguments_.has("verbose") || (conf_->flag("verbose", false) && !quiet);
  shows_progress_ = conf_->flag("enable_progress_bar", true) && !quiet &&
                    arguments_.value("progress") != "none" && ::isatty(STDERR_FILENO) != 0;
  threads_ = arguments_.number("threads").value_or(usable_cores());
  if (threads_ == 0) fail_value("threads", "0", "1 or more");
  const std::string usual_folder =
      conf_->text("temp_file_path").value_or(environment("TMPDIR").value_or("/var/tmp"));
  spool_folder_ = arguments_.value("spool-dir").value_or(usual_folder);
  spool_max_bytes_ = arguments_.size("spool-max").value_or(io::Spool::kUnlimited);

  // Threads seldom allocate, and a heap for each would reserve 64 MiB of addresses, which `ulimit -v` counts.
  ::mallopt(M_ARENA_MAX, 1);  // NOLINT(concurrency-mt-unsafe): no thread has started
  // Every file of a merge or a split is open at once.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

// First of all, so that every failure is reported and no job succeeds only to find that it cannot say so.
void Session::open_report() {
  const std::optional<std::string> path = arguments_.value("report");
  if (!path) return;
  if (*path != "-" && source::is_dump(*path, stop_))
    fail(ErrorKind::usage, "--report would overwrite the dump {}", *path);
  for (const char* option : {"source", "backup", "merge", "split", "config", "conf", "out", "checkpoint"}) {
    for (const std::string& other : arguments_.values(option)) {
      if (other != "-") protect(other, "report");
    }
  }
  for (const std::string& operand : arguments_.operands()) {
    if (operand != "-") protect(operand, "report");
  }
  report_ = io::open_sink(*path);
}

void Session::protect(const std::string& needed, std::string_view option) {
  const std::string path = arguments_.value(option).value_or("-");
  if (io::is_same_file(needed == "-" ? "/dev/stdin" : needed, path == "-" ? "/dev/stdout" : path)) {
    if (option == "report") report_.reset();
    fail(ErrorKind::usage, "--{} would overwrite {}, which the job needs", option, needed);
  }
}

std::unique_ptr<io::ByteSink> Session::open_output(const std::string& path, io::Durability durability) {
  return adopt_output(path, io::open_sink(path, durability));
}

std::unique_ptr<io::ByteSink> Session::adopt_output(const std::string& path,
                                                    std::unique_ptr<io::ByteSink> sink) {
  if (path == "-" && ::isatty(STDOUT_FILENO) != 0) shows_progress_ = false;
  return std::make_unique<CountingSink>(std::move(sink), outcome_.bytes_written, has_irrevocable_output_);
}

metrics::Board& Session::enable_board() {
  if (!board_) board_ = std::make_unique<metrics::Board>();
  return *board_;
}

void Session::post_tally() {
  using metrics::Metric;
  if (!board_) return;
  const flow::Tally& tally = outcome_.tally;
  for (std::size_t fate = 0; fate < flow::kFateCount; ++fate)
    board_->set(Metric::keys, {std::string(flow::kFateNames[fate])}, tally.keys[static_cast<Fate>(fate)]);
  board_->set(Metric::input_bytes, {}, tally.input_bytes);
}

void Session::warn(std::string text) {
  const std::lock_guard lock(warning_mutex_);
  if (!std::ranges::contains(outcome_.warnings, text)) outcome_.warnings.push_back(std::move(text));
}

void Session::warn_of_losses(std::string_view unit) {
  const flow::Tally& tally = outcome_.tally;
  if (tally.keys_read > 0 && tally.keys[Fate::filtered] == tally.keys_read)
    warn(fmt::format("the filters match no {}, of {} read{}", unit, tally.keys_read,
                     arguments_.has("key") && unit == "key"
                         ? "; -k takes a regular expression for the whole name, such as 'user:.*'"
                         : ""));
  tally.losses.for_each([&](rdb::Loss loss, std::uint64_t count) {
    warn(fmt::format("lost {}: {}", info_of(loss).plural, count));
  });
}

void Session::warn_now(const std::string& text) {
  // One for each bad record of a huge file are shown, but not all kept.
  constexpr std::size_t kMostKept = 1000;
  const std::lock_guard lock(warning_mutex_);
  if (shown_warnings_.contains(text)) return;
  say("warning: " + printable(text));
  if (shown_warnings_.size() == kMostKept) return;
  shown_warnings_.insert(text);
  if (!std::ranges::contains(outcome_.warnings, text)) outcome_.warnings.push_back(text);
}

void Session::bound_spool() {
  std::error_code unknown;
  const std::filesystem::space_info space = std::filesystem::space(spool_folder_, unknown);
  if (!unknown && !arguments_.has("spool-max")) spool_max_bytes_ = space.available / 2;
}

void Session::say_unless_quiet(std::string_view text) const {
  if (!arguments_.has("quiet")) say(text);
}

void Session::say_if_verbose(std::string_view text) const {
  if (verbose_) say(printable(text));
}

void Session::tell_of_retry(std::string_view cause) {
  constexpr std::int64_t kQuietMs = 10'000;
  if (!verbose_ && !shows_progress_) return;
  const std::lock_guard lock(warning_mutex_);
  const std::int64_t now_ms = unix_time_ms();
  std::erase_if(retries_shown_at_ms_, [&](const auto& shown) { return now_ms - shown.second > kQuietMs; });
  if (retries_shown_at_ms_.emplace(cause, now_ms).second) say(printable(cause) + "; trying again");
}

void Session::start_again(std::string_view cause) {
  outcome_.tally = {};
  outcome_.bytes_written = 0;
  // One warning will do, however long the job keeps trying.
  if (restarts_++ == 0) warn(fmt::format("started again after this: {}", cause));
}

void Session::write_report() {
  outcome_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
  if (!report_) return;
  report_->write(report_text(outcome_));
  report_->commit();
}

void Session::print_outcome() const {
  if (const auto& failure = outcome_.failure) {
    if (failure->kind() == ErrorKind::usage)
      return say(fmt::format("{} (see {} --help)", failure->what(), outcome_.tool));
    if (failure->kind() != ErrorKind::closed_pipe) say(failure->what());
    return;
  }
  for (const std::string& warning : outcome_.warnings) {
    if (!shown_warnings_.contains(warning)) say("warning: " + printable(warning));
  }
  if (!verbose_) return;
  const flow::Tally& tally = outcome_.tally;
  say("settings: " + printable(conf_->path().value_or("the defaults")));
  for (const auto& [name, use] : tally.modules)
    say(fmt::format("module {}: {} keys, {}", name, use.keys, byte_size(use.bytes)));
  if (outcome_.tool == "rmt" || outcome_.tool == "rst" || outcome_.tool == "rft")
    say(fmt::format("on the target: {} keys replaced, {} deleted", tally.keys_replaced, tally.keys_deleted));
  say(fmt::format("{} keys read: {} written, {} filtered, {} expired, {} skipped; {} in, {}{:.2f} s",
                  tally.keys_read, tally.keys[Fate::written], tally.keys[Fate::filtered],
                  tally.keys[Fate::expired], tally.keys[Fate::skipped], byte_size(tally.input_bytes),
                  outcome_.bytes_written > 0 ? byte_size(outcome_.bytes_written) + " out, " : "",
                  outcome_.seconds));
}

void Session::say(std::string_view text) const {
  Progress::erase_line();
  std::fputs(fmt::format("{}: {}\n", outcome_.tool, text).c_str(), stderr);
}

}  // namespace rdbkit::cli
