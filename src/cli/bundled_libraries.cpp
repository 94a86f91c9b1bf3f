#include "bundled_libraries.h"

#include <openssl/provider.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "rdbkit/base/environment.h"
#include "rdbkit/io/file.h"

namespace rdbkit::cli {
namespace {

constexpr std::array kSystemCaFiles = {
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch
    "/etc/pki/tls/certs/ca-bundle.crt",                   // RHEL, Amazon Linux
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora
    "/etc/ssl/ca-bundle.pem",                             // SUSE
    "/etc/ssl/cert.pem",
};

bool is_readable(const char* path) { return ::access(path, R_OK) == 0; }

}  // namespace

void configure_bundled_libraries() {
  const std::string provider_directory = io::installed_path("lib/rdbkit/runtime/ossl-modules");
  if (!is_readable(provider_directory.c_str())) return;
  // Not through the environment, since a child process may use another OpenSSL.
  if (!environment("OPENSSL_MODULES"))
    OSSL_PROVIDER_set_default_search_path(nullptr, provider_directory.c_str());

  // The variable also reaches the TLS contexts that database clients and plug-ins create.
  if (environment("SSL_CERT_FILE")) return;
  if (const auto* ca_file = std::ranges::find_if(kSystemCaFiles, is_readable);
      ca_file != kSystemCaFiles.end())
    ::setenv("SSL_CERT_FILE", *ca_file, 1);  // NOLINT(concurrency-mt-unsafe): there is one thread
}

}  // namespace rdbkit::cli
