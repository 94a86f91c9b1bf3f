#include <unistd.h>

#include <future>

#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/child.h"
#include "sinks.h"

namespace rdbkit::plugin {
namespace {

using namespace std::chrono_literals;

std::vector<std::string> words_of(const SinkSettings& settings) {
  if (settings.program.empty() == !settings.config)
    fail(ErrorKind::usage, "the sink exec needs one program: -c COMMAND, or its words after --");
  if (!settings.config) return settings.program;
  const std::string& command = *settings.config;
  if (::access(command.c_str(), X_OK) != 0) return {"/bin/sh", "-c", command};
  return {command.starts_with('/') ? command : "./" + command};
}

// A line is a position, or a whole event, which ends with its position.
std::string_view position_in(std::string_view line) {
  line = trim(line);
  if (line.ends_with('}')) line = trim(line.substr(0, line.size() - 1));
  if (!line.ends_with('"')) return line;
  line.remove_suffix(1);
  return line.substr(line.rfind('"') + 1);
}

class ProgramSink final : public Sink {
 public:
  ProgramSink(SinkSettings settings, const Stop& stop)
      : settings_(std::move(settings)),
        job_stop_(stop),
        write_stop_(&stop),
        child_(words_of(settings_), write_stop_),
        lines_(open_json_lines(settings_.as_payloads, [this](std::string_view bytes) { write(bytes); })),
        echoes_(std::async(std::launch::async, [this] { read_echoes(); })) {}
  ProgramSink(const ProgramSink&) = delete;
  ProgramSink& operator=(const ProgramSink&) = delete;

  // It gets a moment to confirm what it has done.
  ~ProgramSink() override {
    child_.close_input();
    if (echoes_.valid()) echoes_.wait_for(500ms);
    read_stop_.request();
  }

  void mark(Mark mark, const std::string& position) override { lines_->mark(mark, position); }
  void record(const rdb::Record& record, const rdb::DumpInfo& source, const std::string& position) override {
    lines_->record(record, source, position);
  }
  void command(std::uint64_t db, const resp::Command& command, const std::string& position) override {
    lines_->command(db, command, position);
  }

  void skip_to(const std::string& position) override { settings_.confirm(position); }

  void flush() override {
    lines_->flush();
    if (echoes_.valid() && echoes_.wait_for(0ms) == std::future_status::ready) echoes_.get();
    if (child_.wait(0ms)) fail_early();
  }

  void finish() override {
    lines_->flush();
    child_.close_input();
    std::optional<std::string> ending;
    // After a stop, it gets a moment to finish and to confirm.
    while (!(ending = child_.wait(job_stop_.is_requested() ? 1s : 50ms))) job_stop_.check();
    if (echoes_.valid() && echoes_.wait_for(1s) == std::future_status::ready) echoes_.get();
    if (!ending->empty()) fail(ErrorKind::io, "the sink's program {}", *ending);
  }

 private:
  void write(std::string_view bytes) {
    try {
      if (!child_.write(bytes)) fail_early();
    } catch (const Error& error) {
      job_stop_.check();
      if (error.kind() == ErrorKind::interrupted && echoes_.valid()) echoes_.get();
      throw;
    }
  }

  [[noreturn]] void fail_early() {
    const std::string ending = child_.wait(500ms).value_or("closed its input");
    job_stop_.check();
    fail(ErrorKind::io, "the sink's program {} before the last event", ending.empty() ? "exited" : ending);
  }

  // Only the last whole line of each read counts, and only its end is kept.
  void read_echoes() {
    constexpr std::size_t kMaxKeptBytes = limits::kMiB;
    std::string text;
    std::vector<char> chunk(limits::kBatchBytes);
    try {
      while (const std::size_t size = child_.read(chunk.data(), chunk.size(), read_stop_)) {
        text.append(chunk.data(), size);
        const std::size_t end = text.rfind('\n') + 1;
        const std::string_view lines = trim(std::string_view(text).substr(0, end));
        if (!lines.empty()) settings_.confirm(std::string(position_in(lines.substr(lines.rfind('\n') + 1))));
        text.erase(0, std::max(end, text.size() - std::min(text.size(), kMaxKeptBytes)));
      }
    } catch (const Error&) {
      write_stop_.request();
      throw;
    }
  }

  SinkSettings settings_;
  const Stop& job_stop_;
  Stop write_stop_;
  Stop read_stop_;
  io::Child child_;
  std::unique_ptr<Sink> lines_;
  std::future<void> echoes_;
};

}  // namespace

std::unique_ptr<Sink> open_program(SinkSettings settings, const Stop& stop) {
  return std::make_unique<ProgramSink>(std::move(settings), stop);
}

}  // namespace rdbkit::plugin
