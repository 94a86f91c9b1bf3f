#include "sinks.h"

#include <filesystem>
#include <utility>

#include "rdbkit/base/error.h"
#include "rdbkit/io/file.h"

namespace rdbkit::plugin {
namespace {

class Counter final : public Sink {
 public:
  explicit Counter(SinkSettings settings) : settings_(std::move(settings)) {}

  void mark(Mark mark, const std::string& position) override {
    position_ = position;
    if (mark == Mark::snapshot_end) settings_.out.write(fmt::format("rdb count {}\n", keys_));
  }
  void record(const rdb::Record& record, const rdb::DumpInfo& /*source*/,
              const std::string& position) override {
    position_ = position;
    if (record.kind == rdb::Record::Kind::key) ++keys_;
  }
  void command(std::uint64_t /*db*/, const resp::Command& /*command*/, const std::string& position) override {
    position_ = position;
    ++commands_;
  }
  void skip_to(const std::string& position) override { settings_.confirm(position); }
  void flush() override {
    if (std::chrono::steady_clock::now() - shown_at_ > std::chrono::milliseconds(500)) show();
    if (!position_.empty()) settings_.confirm(std::exchange(position_, ""));
  }
  void finish() override {
    show();
    flush();
  }

 private:
  void show() {
    if (std::exchange(shown_commands_, commands_) == commands_) return;
    shown_at_ = std::chrono::steady_clock::now();
    settings_.out.write(fmt::format("aof count {}\n", commands_));
  }

  SinkSettings settings_;
  std::string position_;
  std::uint64_t keys_ = 0;
  std::uint64_t commands_ = 0;
  std::uint64_t shown_commands_ = 0;
  std::chrono::steady_clock::time_point shown_at_;
};

}  // namespace

std::unique_ptr<Sink> open_sink(const std::string& name, SinkSettings settings, const Stop& stop) {
  if (name == "example") return std::make_unique<Counter>(std::move(settings));
  if (name == "jsonl")
    return open_json_lines(settings.as_payloads,
                           [&out = settings.out](std::string_view lines) { out.write(lines); });
  if (name == "exec") return open_program(std::move(settings), stop);
  const std::optional<std::string> path = find_plugin(name);
  return path ? open_library(*path, std::move(settings)) : nullptr;
}

std::optional<std::string> find_plugin(const std::string& name) {
  const bool is_path = name.contains('/') || name.ends_with(".so");
  std::error_code unknown;
  // A relative path would send the loader through its own search list.
  const std::filesystem::path path = is_path ? std::filesystem::absolute(name, unknown).string()
                                             : io::installed_path(fmt::format("lib/rdbkit/{}.so", name));
  return std::filesystem::is_regular_file(path, unknown) ? std::optional(path.string()) : std::nullopt;
}

}  // namespace rdbkit::plugin
