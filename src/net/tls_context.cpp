#include "tls_context.h"

#include <openssl/err.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>

#include <system_error>

#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/io/file.h"

namespace rdbkit::net {
namespace {

void free_certificates(STACK_OF(X509) * certificates) { sk_X509_pop_free(certificates, X509_free); }

void check(bool succeeded, std::string_view what, const std::string& path) {
  if (!succeeded) fail(ErrorKind::config, "cannot use the {} {}: {}", what, path, take_tls_error());
}

void load_keystore(SSL_CTX* context, const TlsSettings& settings) {
  // Java's older keystores are encrypted with RC2, which OpenSSL 3 keeps in this provider.
  const Owned<OSSL_PROVIDER, OSSL_PROVIDER_unload> legacy(OSSL_PROVIDER_try_load(nullptr, "legacy", 1));

  const std::string& path = settings.keystore_path;
  const std::string bytes = io::read_small_file(path, 16 * limits::kMiB);
  const auto* next = reinterpret_cast<const unsigned char*>(bytes.data());
  const Owned<PKCS12, PKCS12_free> store(d2i_PKCS12(nullptr, &next, static_cast<long>(bytes.size())));
  if (!store)
    fail(ErrorKind::config, "the keystore {} is not PKCS#12; keytool -importkeystore converts others", path);

  EVP_PKEY* parsed_key = nullptr;
  X509* parsed_own = nullptr;
  STACK_OF(X509)* parsed_others = nullptr;
  const int parsed =
      PKCS12_parse(store.get(), settings.keystore_password.c_str(), &parsed_key, &parsed_own, &parsed_others);
  const Owned<EVP_PKEY, EVP_PKEY_free> key(parsed_key);
  const Owned<X509, X509_free> own(parsed_own);
  const Owned<STACK_OF(X509), free_certificates> others(parsed_others);
  if (parsed != 1)
    fail(ErrorKind::config, "cannot open the keystore {} ({}): is its password right?", path,
         take_tls_error());

  X509_STORE* const trusted = SSL_CTX_get_cert_store(context);
  if (own) X509_STORE_add_cert(trusted, own.get());
  for (int index = 0; index < sk_X509_num(others.get()); ++index) {
    X509_STORE_add_cert(trusted, sk_X509_value(others.get(), index));
  }
  if (!key || !own || !settings.cert.empty()) return;
  check(SSL_CTX_use_cert_and_key(context, own.get(), key.get(), nullptr, 1) == 1, "keystore", path);
}

}  // namespace

Owned<SSL_CTX, SSL_CTX_free> make_tls_context(const TlsSettings& settings) {
  Owned<SSL_CTX, SSL_CTX_free> owned(SSL_CTX_new(TLS_client_method()));
  SSL_CTX* const context = owned.get();
  if (context == nullptr) fail(ErrorKind::config, "cannot set up TLS: {}", take_tls_error());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_verify(context, settings.verify == TlsSettings::Verify::no ? SSL_VERIFY_NONE : SSL_VERIFY_PEER,
                     nullptr);
  // Any certificate that the user trusts may end the chain, not only a root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_read_ahead(context, 1);
  // An encrypted key must fail, not prompt: there may be nobody to answer.
  SSL_CTX_set_default_passwd_cb(context, [](char* to, int size, int /*writing*/, void* password) {
    return static_cast<int>(
        static_cast<const std::string*>(password)->copy(to, static_cast<std::size_t>(size)));
  });
  std::string password = settings.key_password;
  SSL_CTX_set_default_passwd_cb_userdata(context, &password);

  if (!settings.cacert.empty()) {
    check(SSL_CTX_load_verify_file(context, settings.cacert.c_str()) == 1, "CA file", settings.cacert);
  } else if (settings.keystore_path.empty() || settings.trusts_system) {
    SSL_CTX_set_default_verify_paths(context);
  }
  if (!settings.keystore_path.empty()) load_keystore(context, settings);
  if (!settings.cert.empty()) {
    const std::string& key = settings.key.empty() ? settings.cert : settings.key;
    check(SSL_CTX_use_certificate_chain_file(context, settings.cert.c_str()) == 1, "certificate",
          settings.cert);
    check(SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) == 1 &&
              SSL_CTX_check_private_key(context) == 1,
          "private key", key);
  }
  SSL_CTX_set_default_passwd_cb_userdata(context, nullptr);
  return owned;
}

std::string take_tls_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* const reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown reason";
}

}  // namespace rdbkit::net
