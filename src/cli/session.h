#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "log_sink.h"
#include "rdbkit/cli/conf.h"
#include "rdbkit/io/byte_sink.h"
#include "rdbkit/metrics/board.h"
#include "report.h"
#include "signals.h"

namespace rdbkit::cli {

/// The options that a Session reads.
[[nodiscard]] OptionGroup session_options();

/// One run of a tool: what all of them do around their job, from the command line to the exit code.
class Session {
 public:
  Session(const Usage& usage, std::span<const char* const> words) : Session(usage, Arguments(usage, words)) {}
  Session(const Usage& usage, Arguments arguments);

  /// Runs `job`, then prints its warnings or its one line of failure, and writes the report.
  /// `on_failure` comes before both. Returns the exit code.
  int run(const std::function<void()>& job, const std::function<void(const Error&)>& on_failure = {});

  /// The rest serves the job.
  [[nodiscard]] const Arguments& arguments() const { return arguments_; }
  [[nodiscard]] const Conf& conf() const { return *conf_; }
  [[nodiscard]] const std::string& spool_folder() const { return spool_folder_; }
  [[nodiscard]] std::uint64_t spool_max_bytes() const { return spool_max_bytes_; }
  [[nodiscard]] std::size_t threads() const { return threads_; }
  [[nodiscard]] bool shows_progress() const { return shows_progress_; }
  [[nodiscard]] const Stop& stop() const { return stop_; }
  /// One instant for the whole job.
  [[nodiscard]] std::int64_t now_ms() const { return now_ms_; }

  /// Throws a usage Error if `option`, which names an output and defaults to stdout, is the file `needed`.
  void protect(const std::string& needed, std::string_view option);
  /// Opens an output whose bytes the report counts. Progress stays off if it is the terminal.
  [[nodiscard]] std::unique_ptr<io::ByteSink> open_output(const std::string& path,
                                                          io::Durability durability = io::Durability::cached);

  /// The same for one that is open.
  [[nodiscard]] std::unique_ptr<io::ByteSink> adopt_output(const std::string& path,
                                                           std::unique_ptr<io::ByteSink> sink);

  [[nodiscard]] flow::Tally& tally() { return outcome_.tally; }
  [[nodiscard]] std::string tool() const { return std::string(outcome_.tool); }
  /// nullptr unless metrics go anywhere.
  [[nodiscard]] metrics::Board* board() { return board_.get(); }
  metrics::Board& enable_board();
  /// Puts the accounts on the board. Call it where they may be read.
  void post_tally();
  /// Shown once the job has succeeded.
  void warn(std::string text);
  /// Of what the accounts show to be lost, and of filters that nothing has passed.
  void warn_of_losses(std::string_view unit);
  /// These three may be called from any thread.
  void warn_now(const std::string& text);
  void say(std::string_view text) const;
  /// On a terminal or with -v, so that a wait has its reason. The same cause is not repeated at once.
  void tell_of_retry(std::string_view cause);
  void note_comparison(std::string_view name, std::uint64_t count) {
    outcome_.comparison.emplace_back(name, count);
  }
  /// For a job that has not failed.
  void set_exit_code(int code) { outcome_.exit_code = code; }
  /// For a job that may run for ever: without --spool-max, it leaves half of the free space to others.
  void bound_spool();
  void say_unless_quiet(std::string_view text) const;
  void say_if_verbose(std::string_view text) const;
  /// Whether something has been written that does not vanish when the job fails.
  [[nodiscard]] bool has_irrevocable_output() const { return has_irrevocable_output_; }
  /// Clears the accounts for another attempt.
  void start_again(std::string_view cause);

 private:
  void prepare();
  void open_report();
  void run_step(const std::function<void()>& step);
  void write_report();
  void print_outcome() const;

  Arguments arguments_;
  /// Before anything opens a file.
  bool has_reserved_descriptors_ = reserve_standard_descriptors();
  Stop stop_;
  SignalGuard signals_{stop_};
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::int64_t now_ms_;
  std::unique_ptr<Conf> conf_;
  std::string spool_folder_;
  std::uint64_t spool_max_bytes_ = 0;
  std::uint64_t restarts_ = 0;
  std::unique_ptr<io::ByteSink> report_;
  std::size_t threads_ = 1;
  bool has_irrevocable_output_ = false;
  int failure_status_;
  std::mutex warning_mutex_;
  std::set<std::string> shown_warnings_;
  /// The causes of recent retries, and when each was shown.
  std::map<std::string, std::int64_t> retries_shown_at_ms_;
  bool verbose_ = false;
  bool shows_progress_ = false;
  std::unique_ptr<metrics::Board> board_;
  Outcome outcome_;
};

}  // namespace rdbkit::cli
