#include "log_sink.h"

#include <fcntl.h>
#include <unistd.h>

#include "rdbkit/base/error.h"

namespace rdbkit::cli {
namespace {

class LogSink final : public io::ByteSink {
 public:
  [[nodiscard]] Kind kind() const override { return Kind::pipe; }
  void commit() override {}
  void write(std::string_view bytes) override {
    try {
      io::open_sink("-")->write(bytes);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::closed_pipe && error.kind() != ErrorKind::io) throw;
    }
  }
};

}  // namespace

std::unique_ptr<io::ByteSink> open_log() { return std::make_unique<LogSink>(); }

bool reserve_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // The lowest free number is the closed one.
    if (::fcntl(descriptor, F_GETFD) < 0)
      ::open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
  return true;
}

}  // namespace rdbkit::cli
