#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "rdbkit/base/stop.h"
#include "rdbkit/io/file.h"

namespace rdbkit::io {

/// A program that we have started, with pipes to its stdin and from its stdout.
class Child {
 public:
  /// The first word is looked for in PATH. Throws an I/O Error. `stop` must outlive the child.
  Child(const std::vector<std::string>& words, const Stop& stop);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  /// Ends it, if it has not ended by itself.
  ~Child();

  /// False if it has closed its input.
  [[nodiscard]] bool write(std::string_view bytes);
  /// 0 at the end of its output. May run beside the other members.
  [[nodiscard]] std::size_t read(char* to, std::size_t size, const Stop& stop) const;
  void close_input() { input_.reset(); }
  /// How it has ended, in words; empty for success, and nullopt if it runs for longer than `timeout`.
  [[nodiscard]] std::optional<std::string> wait(std::chrono::milliseconds timeout);

 private:
  const Stop& stop_;
  std::optional<File> input_;
  std::optional<File> output_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

}  // namespace rdbkit::io
