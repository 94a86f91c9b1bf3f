#include "rdbkit/io/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"

namespace rdbkit::io {
namespace {

// Writing over a used file is several times faster than growing a new one, so a few small ones are kept.
constexpr std::size_t kIdleFiles = 2;
constexpr std::uint64_t kIdleFileBytes = 64 * limits::kMiB;

}  // namespace

std::unique_ptr<SpillFile> Spool::create(Use use, std::uint64_t base) {
  return std::make_unique<SpillFile>(*this, open_file(), use, base);
}

std::unique_ptr<SpillFile> Spool::create_named(const std::string& path, std::uint64_t base) {
  ::unlink(path.c_str());
  const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0) fail_system("create", path);
  return std::make_unique<SpillFile>(*this, File(descriptor, path + " (--spool-dir)"), Use::named, base);
}

std::unique_ptr<SpillFile> Spool::open_named(const std::string& path, std::uint64_t base) {
  auto file = std::make_unique<SpillFile>(*this, File::open(path, O_RDONLY), Use::named, base);
  const auto size = static_cast<std::uint64_t>(file->file_.status().st_size);
  // It is on disk already, so it counts towards the limit but never fails because of it.
  const std::lock_guard lock(mutex_);
  lasting_bytes_ += size;
  file->size_ = size;
  return file;
}

File Spool::open_file() {
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    File file = std::move(idle_.back());
    idle_.pop_back();
    return file;
  }
  const std::string name = fmt::format("a temporary file in {} (--spool-dir)", folder_);
  std::string path = folder_ + "/rdbkit-XXXXXX";
  const int descriptor = ::mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) fail_system("create", name);
  ::unlink(path.c_str());
  return {descriptor, name};
}

void Spool::claim(const SpillFile& file, std::uint64_t size) {
  const bool passing = file.use_ == Use::passing;
  std::unique_lock lock(mutex_);
  while (passing_bytes_ + lasting_bytes_ + size > max_bytes_) {
    if (!passing || passing_bytes_ == file.size_) {
      if (is_disk_limit_) {
        fail(ErrorKind::io,
             "the disk of {} is nearly full: temporary files need more than {} bytes, half of its free space "
             "at "
             "the start; free some space, or name another disk with --spool-dir",
             folder_, max_bytes_);
      }
      fail(ErrorKind::unsupported,
           "the spool is full: temporary files need more than the {} bytes of --spool-max", max_bytes_);
    }
    released_.wait_for(lock, std::chrono::milliseconds(50));
    stop_.check();
  }
  (passing ? passing_bytes_ : lasting_bytes_) += size;
}

void Spool::release(SpillFile& file) {
  const std::lock_guard lock(mutex_);
  (file.use_ == Use::passing ? passing_bytes_ : lasting_bytes_) -= file.size_;
  released_.notify_all();
  const bool keep = file.use_ != Use::named && max_bytes_ / 64 > kIdleFileBytes &&
                    idle_.size() < kIdleFiles && file.size_ <= kIdleFileBytes;
  if (keep && ::lseek(file.file_.descriptor(), 0, SEEK_SET) == 0) idle_.push_back(std::move(file.file_));
}

void SpillFile::append(std::string_view bytes) {
  spool_.claim(*this, bytes.size());
  size_ += bytes.size();
  file_.write(bytes);
}

}  // namespace rdbkit::io
