#include "rdbkit/io/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

#include "rdbkit/base/error.h"

namespace rdbkit::io {
namespace {

using namespace std::chrono_literals;

// The end to read, and the end to write.
std::pair<File, File> make_pipe(const std::string& name) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_system("make a pipe to", name);
  return {File(ends[0], name), File(ends[1], name)};
}

}  // namespace

Child::Child(const std::vector<std::string>& words, const Stop& stop) : stop_(stop) {
  auto [its_input, input] = make_pipe(words.front());
  auto [output, its_output] = make_pipe(words.front());
  std::vector<std::string> copies = words;
  std::vector<char*> arguments;
  arguments.reserve(copies.size() + 1);
  for (std::string& word : copies) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, its_input.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, its_output.descriptor(), STDOUT_FILENO);
  // It must not inherit the signals that we ignore.
  sigset_t ordinary;
  sigemptyset(&ordinary);
  sigaddset(&ordinary, SIGPIPE);
  sigaddset(&ordinary, SIGXFSZ);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &ordinary);
  // In a process group of its own, it misses the terminal's Ctrl-C, and ends at the end of its input.
  posix_spawnattr_setpgroup(&attributes, 0);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  const int problem =
      ::posix_spawnp(&id_, arguments.front(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  errno = problem;
  if (problem != 0) fail_system("run", words.front());

  input.widen_pipe();
  ::fcntl(input.descriptor(), F_SETFL, O_NONBLOCK);
  input_.emplace(std::move(input));
  output_.emplace(std::move(output));
}

Child::~Child() {
  close_input();
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (!wait(300ms)) ::kill(-id_, signal);
  }
  static_cast<void>(wait(300ms));
}

bool Child::write(std::string_view bytes) {
  while (input_ && !bytes.empty()) {
    const ssize_t size = ::write(input_->descriptor(), bytes.data(), bytes.size());
    if (size < 0 && errno != EAGAIN) return false;
    if (size < 0)
      static_cast<void>(stop_.wait_for(input_->descriptor(), Stop::Event::writable, Stop::kForever));
    if (size > 0) bytes.remove_prefix(static_cast<std::size_t>(size));
  }
  return bytes.empty();
}

std::size_t Child::read(char* to, std::size_t size, const Stop& stop) const {
  return output_ && stop.wait_for(output_->descriptor(), Stop::Event::readable, Stop::kForever)
             ? output_->read(to, size)
             : 0;
}

std::optional<std::string> Child::wait(std::chrono::milliseconds timeout) {
  for (auto waited = 0ms; !status_; waited += 2ms) {
    if (int status = 0; ::waitpid(id_, &status, WNOHANG) != 0) status_ = status;
    if (!status_ && waited >= timeout) return std::nullopt;
    if (!status_) std::this_thread::sleep_for(2ms);
  }
  const int status = status_.value_or(0);
  if (WIFSIGNALED(status)) return fmt::format("was ended by signal {}", WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace rdbkit::io
