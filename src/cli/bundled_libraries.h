#pragma once

namespace rdbkit::cli {

/// The tarball's OpenSSL and libcurl have Debian's paths compiled in. This points them at the bundled
/// providers and at this system's CA certificates, and does nothing in any other installation.
/// It may set SSL_CERT_FILE, so call it before starting a thread.
void configure_bundled_libraries();

}  // namespace rdbkit::cli
