#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>

#include "rdbkit/net/uri.h"

namespace rdbkit::net {

template <auto kFree>
struct Freeing {
  template <typename T>
  void operator()(T* object) const {
    kFree(object);
  }
};

/// An OpenSSL object with the function that frees it.
template <typename T, auto kFree>
using Owned = std::unique_ptr<T, Freeing<kFree>>;

/// Loads whom we trust and who we are. Throws a config Error that names a bad file.
[[nodiscard]] Owned<SSL_CTX, SSL_CTX_free> make_tls_context(const TlsSettings& settings);

/// OpenSSL's reason for the first error of this thread, which it then forgets with the others.
[[nodiscard]] std::string take_tls_error();

}  // namespace rdbkit::net
