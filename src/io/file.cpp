#include "rdbkit/io/file.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <utility>

#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"

namespace rdbkit::io {
namespace {

// Repeats a call that a signal interrupts. An inherited descriptor may also be non-blocking.
template <typename Call>
std::size_t retry(const File& file, short event, const Call& call) {
  while (true) {
    if (const ssize_t size = call(); size >= 0) return static_cast<std::size_t>(size);
    if (errno == EAGAIN) {
      pollfd watched = {file.descriptor(), event, 0};
      ::poll(&watched, 1, -1);
    } else if (errno != EINTR) {
      fail_system(event == POLLIN ? "read" : "write", file.name());
    }
  }
}

}  // namespace

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

File File::open(const std::string& path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, DEFFILEMODE);
  if (descriptor < 0) fail_system("open", path);
  return {descriptor, path};
}

File File::duplicate(int descriptor, std::string name) {
  const int copy = ::fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) fail_system("use", name);
  return {copy, std::move(name)};
}

struct stat File::status() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail_system("inspect", name_);
  return status;
}

std::size_t File::read(char* to, std::size_t size) const {
  return retry(*this, POLLIN, [&] { return ::read(descriptor_, to, size); });
}

void File::read_at(std::uint64_t offset, char* to, std::size_t size) const {
  for (std::size_t done = 0; done < size;) {
    const std::size_t got = retry(*this, POLLIN, [&] {
      return ::pread(descriptor_, to + done, size - done, static_cast<off_t>(offset + done));
    });
    if (got == 0) fail(ErrorKind::io, "{} became shorter while it was being read", name_);
    done += got;
  }
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    bytes.remove_prefix(
        retry(*this, POLLOUT, [&] { return ::write(descriptor_, bytes.data(), bytes.size()); }));
  }
}

void File::widen_pipe() const { ::fcntl(descriptor_, F_SETPIPE_SZ, static_cast<int>(limits::kMiB)); }

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_system("write", name_);
}

std::string read_small_file(const std::string& path, std::size_t max_bytes) {
  const File file = File::open(path, O_RDONLY);
  std::string text;
  std::array<char, 16 * limits::kKiB> chunk{};
  while (const std::size_t size = file.read(chunk.data(), chunk.size())) {
    text.append(chunk.data(), size);
    if (text.size() > max_bytes)
      fail(ErrorKind::unsupported, "{} is above the limit of {} bytes", path, max_bytes);
  }
  return text;
}

std::string installed_path(std::string_view relative) {
  std::error_code unknown;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", unknown);
  return unknown ? "" : (program.parent_path().parent_path() / relative).string();
}

bool is_same_file(const std::string& first, const std::string& second) {
  namespace fs = std::filesystem;
  std::error_code problem;
  if (fs::exists(first, problem))
    return fs::is_regular_file(first, problem) && fs::equivalent(first, second, problem);
  const fs::path resolved = fs::weakly_canonical(fs::absolute(first, problem), problem);
  return !problem && resolved == fs::weakly_canonical(fs::absolute(second, problem), problem);
}

}  // namespace rdbkit::io
