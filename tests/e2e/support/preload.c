// Loaded with LD_PRELOAD. CLOCK_OFFSET_SECONDS shifts the process's wall clock, and FREE_DISK_BYTES
// sets the free space that every file system reports.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

// A system call, since an allocator may read the clock before dlsym can be used.
int clock_gettime(clockid_t clock, struct timespec* now) {
  const int result = (int)syscall(SYS_clock_gettime, clock, now);
  const char* const offset = getenv("CLOCK_OFFSET_SECONDS");
  if (result == 0 && clock == CLOCK_REALTIME && offset != NULL) now->tv_sec += atol(offset);
  return result;
}

int gettimeofday(struct timeval* now, void* zone) {
  (void)zone;
  struct timespec exact;
  const int result = clock_gettime(CLOCK_REALTIME, &exact);
  *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
  return result;
}

time_t time(time_t* seconds) {
  struct timespec exact;
  clock_gettime(CLOCK_REALTIME, &exact);
  if (seconds != NULL) *seconds = exact.tv_sec;
  return exact.tv_sec;
}

int statvfs(const char* path, struct statvfs* status) {
  int (*const next_statvfs)(const char*, struct statvfs*) = dlsym(RTLD_NEXT, "statvfs");
  const int result = next_statvfs(path, status);
  const char* const free_bytes = getenv("FREE_DISK_BYTES");
  if (result == 0 && free_bytes != NULL) status->f_bavail = atol(free_bytes) / status->f_frsize;
  return result;
}
