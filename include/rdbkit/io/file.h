#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace rdbkit::io {

/// An open file descriptor, with the name that errors give it. Failures throw an I/O Error.
class File {
 public:
  /// Takes over `descriptor`.
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  [[nodiscard]] static File open(const std::string& path, int flags);
  /// A descriptor of our own for an inherited one.
  [[nodiscard]] static File duplicate(int descriptor, std::string name);

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] struct stat status() const;

  /// Reads at least one byte and at most `size`; 0 at the end.
  [[nodiscard]] std::size_t read(char* to, std::size_t size) const;
  /// Reads exactly `size` bytes at `offset`. Thread-safe.
  void read_at(std::uint64_t offset, char* to, std::size_t size) const;
  void write(std::string_view bytes) const;
  /// Lets a pipe hold more, so that its two ends wake each other less often. Does nothing to other files.
  void widen_pipe() const;
  /// Closes the file and reports the write errors that some file systems keep until then.
  void close();

 private:
  int descriptor_;
  std::string name_;
};

/// All of a file. Throws an Error if it is larger than `max_bytes`.
[[nodiscard]] std::string read_small_file(const std::string& path, std::size_t max_bytes);

/// A path from the folder that holds the program's `bin`.
[[nodiscard]] std::string installed_path(std::string_view relative);

/// Whether both paths lead to one regular file, or would once it is made.
[[nodiscard]] bool is_same_file(const std::string& first, const std::string& second);

}  // namespace rdbkit::io
