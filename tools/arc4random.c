// Debian's expat takes its hash salt from arc4random_buf, which glibc has only since 2.36. The tarball's rft
// links expat statically, and the linker redirects that call here.

#include <errno.h>
#include <stdlib.h>
#include <sys/random.h>

// NOLINTNEXTLINE(readability-identifier-naming,misc-use-internal-linkage): the name that --wrap requires
void __wrap_arc4random_buf(void* buffer, size_t size_bytes) {
  for (size_t offset = 0; offset < size_bytes;) {
    const ssize_t count = getrandom((char*)buffer + offset, size_bytes - offset, 0);
    if (count >= 0) {
      offset += (size_t)count;
    } else if (errno != EINTR) {
      abort();  // As glibc does: the function cannot report an error.
    }
  }
}
