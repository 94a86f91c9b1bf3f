#include "rdbkit/io/byte_source.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "rdbkit/base/error.h"
#include "rdbkit/io/codec.h"
#include "rdbkit/io/file.h"

namespace rdbkit::io {
namespace {

using namespace std::chrono_literals;

// Reads by position, so that the same file can be opened twice even when it is stdin.
class PlainFile final : public RandomAccess {
 public:
  explicit PlainFile(File file)
      : file_(std::move(file)), start_(static_cast<std::uint64_t>(::lseek(file_.descriptor(), 0, SEEK_CUR))) {
    ::posix_fadvise(file_.descriptor(), 0, 0, POSIX_FADV_SEQUENTIAL);
  }

  [[nodiscard]] std::uint64_t size() const {
    return std::max(start_, static_cast<std::uint64_t>(file_.status().st_size)) - start_;
  }
  void read_at(std::uint64_t offset, char* to, std::size_t size) const override {
    file_.read_at(start_ + offset, to, size);
  }

 private:
  File file_;
  std::uint64_t start_;
};

class FileSource final : public ByteSource {
 public:
  FileSource(const Seekable& file, const Stop& stop) : file_(file.file), size_(file.size), stop_(stop) {}

  std::size_t read(char* to, std::size_t size) override {
    stop_.check();
    size = std::min<std::uint64_t>(size, size_ - consumed_);
    file_->read_at(consumed_, to, size);
    consumed_ += size;
    return size;
  }
  bool is_idle() override { return false; }
  [[nodiscard]] std::uint64_t bytes_consumed() const override { return consumed_; }
  [[nodiscard]] std::optional<Seekable> seekable() const override { return Seekable{file_, size_}; }

 private:
  std::shared_ptr<const RandomAccess> file_;
  std::uint64_t size_;
  const Stop& stop_;
  std::uint64_t consumed_ = 0;
};

class PipeSource final : public ByteSource {
 public:
  PipeSource(File file, const Stop& stop) : file_(std::move(file)), stop_(stop) { file_.widen_pipe(); }

  bool is_idle() override { return !stop_.wait_for(file_.descriptor(), Stop::Event::readable, 5ms); }
  [[nodiscard]] std::uint64_t bytes_consumed() const override { return consumed_; }
  std::size_t read(char* to, std::size_t size) override {
    if (ended_ || !stop_.wait_for(file_.descriptor(), Stop::Event::readable, Stop::kForever)) return 0;
    size = file_.read(to, size);
    ended_ = size == 0;
    consumed_ += size;
    return size;
  }

 private:
  File file_;
  const Stop& stop_;
  std::uint64_t consumed_ = 0;
  bool ended_ = false;
};

File open_for_reading(const std::string& path) {
  return path == "-" ? File::duplicate(STDIN_FILENO, "stdin") : File::open(path, O_RDONLY);
}

}  // namespace

std::unique_ptr<ByteSource> open_source(const std::string& path, const Stop& stop) {
  const std::optional<ByteSource::Seekable> file = open_seekable(path);
  return file ? open_source(*file, stop)
              : decompressed(std::make_unique<PipeSource>(open_for_reading(path), stop));
}

std::unique_ptr<ByteSource> open_source(const ByteSource::Seekable& file, const Stop& stop) {
  return decompressed(std::make_unique<FileSource>(file, stop));
}

std::optional<ByteSource::Seekable> open_seekable(const std::string& path) {
  // Opening a FIFO would wait for its writer.
  struct stat status{};
  if ((path == "-" ? ::fstat(STDIN_FILENO, &status) : ::stat(path.c_str(), &status)) != 0)
    fail_system("open", path);
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  const auto file = std::make_shared<PlainFile>(open_for_reading(path));
  return ByteSource::Seekable{file, file->size()};
}

}  // namespace rdbkit::io
