#include "rdbkit/io/byte_sink.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "atomic_file.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/codec.h"
#include "rdbkit/io/file.h"

namespace rdbkit::io {
namespace {

class InPlaceSink final : public ByteSink {
 public:
  explicit InPlaceSink(File file) : file_(std::move(file)) {
    const auto mode = file_.status().st_mode;
    kind_ = S_ISFIFO(mode) || S_ISSOCK(mode) ? Kind::pipe : Kind::in_place;
    file_.widen_pipe();
  }

  [[nodiscard]] Kind kind() const override { return kind_; }
  void write(std::string_view bytes) override { file_.write(bytes); }
  void commit() override { file_.close(); }

 private:
  File file_;
  Kind kind_;
};

// These names stand for a descriptor that the shell has set up, perhaps to append to a file.
std::optional<int> inherited_descriptor(std::string_view path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    if (path.starts_with(folder)) return parse_number<int>(path.substr(folder.size()));
  }
  return std::nullopt;
}

}  // namespace

std::unique_ptr<ByteSink> open_plain_sink(const std::string& path, Durability durability) {
  if (const auto descriptor = inherited_descriptor(path)) {
    return std::make_unique<InPlaceSink>(File::duplicate(*descriptor, path == "-" ? "stdout" : path));
  }
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    return std::make_unique<InPlaceSink>(File::open(path, O_WRONLY));
  }
  return open_atomic_file(path, durability);
}

std::unique_ptr<ByteSink> open_sink(const std::string& path, Durability durability) {
  check_output_extension(path);
  return compressed(open_plain_sink(path, durability), path);
}

void commit_together(std::span<const std::unique_ptr<ByteSink>> sinks, const Stop& stop) {
  for (const auto& sink : sinks) {
    sink->finish();
    stop.check();
  }
  std::size_t committed = 0;
  try {
    for (; committed < sinks.size(); ++committed) sinks[committed]->commit();
  } catch (...) {
    for (const auto& sink : sinks.first(committed)) sink->revert();
    throw;
  }
}

}  // namespace rdbkit::io
