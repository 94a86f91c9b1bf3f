#include "atomic_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <random>
#include <utility>

#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/io/file.h"

namespace rdbkit::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAsidePrefix = ".rdbkit-";
constexpr std::string_view kAsideSuffix = ".tmp";

// The file that a chain of symbolic links leads to, which need not exist yet.
fs::path follow_links(const std::string& name) {
  constexpr int kMaxLinks = 40;
  fs::path path = name;
  for (int link = 0; link < kMaxLinks; ++link) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / target;
  }
  errno = ELOOP;
  fail_system("write", name);
}

// A job locks its file for as long as it lives, so one that can be locked was left by a killed job.
void remove_abandoned_files(const fs::path& folder) {
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kAsidePrefix) || !name.ends_with(kAsideSuffix)) continue;
    const File file(::open(entry.path().c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), name);
    if (::flock(file.descriptor(), LOCK_EX | LOCK_NB) == 0) ::unlink(entry.path().c_str());
  }
}

// The file has no name while it is written, so even kill -9 leaves nothing behind.
// Some file systems, such as NFS, cannot do that; there it has its hidden name from the start.
class AtomicFile final : public ByteSink {
 public:
  AtomicFile(const std::string& name, Durability durability)
      : target_(follow_links(name)),
        folder_(target_.has_parent_path() ? target_.parent_path() : "."),
        aside_(folder_ /
               fmt::format("{}{}-{:08x}{}", kAsidePrefix, ::getpid(), std::random_device()(), kAsideSuffix)),
        syncs_(durability == Durability::synced),
        file_(create(name)) {
    ::flock(file_.descriptor(), LOCK_EX | LOCK_NB);
    if (named_ || syncs_) remove_abandoned_files(folder_);
  }
  ~AtomicFile() override {
    if (named_) ::unlink(aside_.c_str());
  }

  [[nodiscard]] Kind kind() const override { return Kind::atomic; }

  void write(std::string_view bytes) override {
    file_.write(bytes);
    unsynced_bytes_ += bytes.size();
    if (!syncs_ || unsynced_bytes_ < 8 * limits::kMiB) return;
    // Starts the disk early, so that the final sync finds little to do.
    ::sync_file_range(file_.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
    unsynced_bytes_ = 0;
  }

  void finish() override {
    if (std::exchange(finished_, true)) return;
    inherit_permissions();
    if (syncs_ && ::fsync(file_.descriptor()) != 0) fail_system("write", file_.name());
    // Closing a copy brings out late write errors, and keeps the lock.
    File::duplicate(file_.descriptor(), file_.name()).close();
  }

  void commit() override {
    finish();
    if (!named_) {
      const std::string self = fmt::format("/proc/self/fd/{}", file_.descriptor());
      if (::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, aside_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
        fail_system("write", file_.name());
      }
      named_ = true;
    }
    // After an exchange the old file has the hidden name, until `revert` or the destructor.
    std::error_code missing;
    replaced_ = fs::is_regular_file(target_, missing);
    if (!syncs_ || !replaced_ || !exchange()) {
      if (::rename(aside_.c_str(), target_.c_str()) != 0) fail_system("replace", file_.name());
      named_ = false;
    }
    if (!syncs_) return;
    // A folder that may be written need not be readable.
    const File folder(::open(folder_.c_str(), O_RDONLY | O_CLOEXEC), folder_);
    if (folder.descriptor() >= 0) ::fsync(folder.descriptor());
  }

  void revert() noexcept override {
    if (!replaced_) ::unlink(target_.c_str());
    if (replaced_ && named_) exchange();
  }

 private:
  bool exchange() {
    return ::renameat2(AT_FDCWD, aside_.c_str(), AT_FDCWD, target_.c_str(), RENAME_EXCHANGE) == 0;
  }

  File create(const std::string& name) {
    // A rename would replace a write-protected file, too.
    const bool exists = ::access(target_.c_str(), F_OK) == 0;
    if (exists && ::access(target_.c_str(), W_OK) != 0) fail_system("write", name);
    const mode_t mode = exists ? 0600 : 0666;

    int descriptor = -1;
    if (::access("/proc/self/fd", F_OK) == 0) {
      descriptor = ::open(folder_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    }
    if (descriptor < 0) {
      descriptor = ::open(aside_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
      named_ = descriptor >= 0;
    }
    if (descriptor < 0) fail_system("create", name);
    return {descriptor, name};
  }

  void inherit_permissions() const {
    struct stat old{};
    if (::stat(target_.c_str(), &old) != 0) return;
    const int descriptor = file_.descriptor();
    // Only root may give a file away. If not even the group can be kept, its rights go to nobody else.
    const bool same_group = ::fchown(descriptor, old.st_uid, old.st_gid) == 0 ||
                            ::fchown(descriptor, static_cast<uid_t>(-1), old.st_gid) == 0;
    // File systems without modes refuse this, and have none to keep.
    ::fchmod(descriptor, old.st_mode & (same_group ? 0777 : 0707));
  }

  fs::path target_;
  fs::path folder_;
  fs::path aside_;
  bool syncs_;
  bool named_ = false;
  bool finished_ = false;
  bool replaced_ = false;
  std::uint64_t unsynced_bytes_ = 0;
  File file_;
};

}  // namespace

std::unique_ptr<ByteSink> open_atomic_file(const std::string& path, Durability durability) {
  return std::make_unique<AtomicFile>(path, durability);
}

}  // namespace rdbkit::io
