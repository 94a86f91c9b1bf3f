#include "rdbkit/io/job_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "rdbkit/base/error.h"

namespace rdbkit::io {

std::string job_folder(const std::string& spool_folder) {
  std::string path = fmt::format("{}/rdbkit-jobs-{}", spool_folder, ::geteuid());
  struct stat status{};
  if ((::mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) || ::lstat(path.c_str(), &status) != 0)
    fail_system("create", path + " (--spool-dir)");
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail(ErrorKind::io, "{} is not a folder of this user's alone; --spool-dir names another place", path);
  }
  return path;
}

}  // namespace rdbkit::io
