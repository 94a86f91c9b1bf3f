#include "tls.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <cerrno>

#include "rdbkit/base/error.h"
#include "tls_context.h"

namespace rdbkit::net {
namespace {

class TlsTransport final : public Transport {
 public:
  TlsTransport(std::unique_ptr<Socket> socket, const std::string& host, const TlsSettings& settings)
      : socket_(std::move(socket)),
        expected_name_(settings.sni.empty() ? host : settings.sni),
        verifies_(settings.verify != TlsSettings::Verify::no),
        ssl_(SSL_new(make_tls_context(settings).get())) {
    if (!ssl_) throw std::bad_alloc();
    const bool is_address =
        Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free>(a2i_IPADDRESS(expected_name_.c_str())) != nullptr;
    if (!is_address)
      SSL_ctrl(ssl_.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, expected_name_.data());
    const bool checks_name = settings.verify == TlsSettings::Verify::full;
    if ((checks_name && SSL_set1_host(ssl_.get(), expected_name_.c_str()) != 1) ||
        SSL_set_fd(ssl_.get(), socket_->descriptor()) != 1) {
      fail(ErrorKind::config, "cannot set up TLS for {}: {}", socket_->name(), take_tls_error());
    }
    try {
      complete([&] { return SSL_connect(ssl_.get()); });
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::link) throw;
      throw error.with_advice(" in the TLS handshake; if it has no TLS, the scheme is redis");
    }
  }

  std::size_t read(char* to, std::size_t size) override {
    std::size_t got = 0;
    complete([&] { return SSL_read_ex(ssl_.get(), to, size, &got); });
    return got;
  }

  void write(std::string_view bytes) override {
    std::size_t sent = 0;
    try {
      complete([&] { return SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &sent); });
    } catch (const Error& error) {
      // With TLS 1.3 a server rejects our certificate after the handshake. Its alert may be waiting.
      char ignored = 0;
      if (error.kind() == ErrorKind::link && SSL_read_ex(ssl_.get(), &ignored, 1, &sent) != 1 && is_alert())
        fail_protocol();
      throw;
    }
  }

  [[nodiscard]] bool holds_input() const override { return SSL_has_pending(ssl_.get()) == 1; }

 private:
  template <typename Call>
  void complete(const Call& call) {
    while (true) {
      ERR_clear_error();
      errno = 0;
      const int result = call();
      if (result == 1) return;
      const int system_code = errno;
      switch (SSL_get_error(ssl_.get(), result)) {
        case SSL_ERROR_WANT_READ:
          socket_->wait(Stop::Event::readable);
          break;
        case SSL_ERROR_WANT_WRITE:
          socket_->wait(Stop::Event::writable);
          break;
        case SSL_ERROR_SSL:
          if (ERR_GET_REASON(ERR_peek_error()) != SSL_R_UNEXPECTED_EOF_WHILE_READING) fail_protocol();
          socket_->fail_lost(0);
        default:
          socket_->fail_lost(system_code);
      }
    }
  }

  static bool is_alert() {
    return ERR_GET_REASON(ERR_peek_error()) >= SSL_AD_REASON_OFFSET &&
           ERR_GET_REASON(ERR_peek_error()) < SSL_AD_REASON_OFFSET + 256;
  }

  [[noreturn]] void fail_protocol() const {
    const std::string& name = socket_->name();
    const long verdict = verifies_ ? SSL_get_verify_result(ssl_.get()) : X509_V_OK;
    if (verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH) {
      fail(ErrorKind::refused,
           "the TLS certificate of {} is not for the host name {}; in the URI, sni=NAME expects another "
           "name, and "
           "verify=ca checks only who signed it",
           name, expected_name_);
    }
    if (verdict != X509_V_OK) {
      fail(ErrorKind::refused,
           "the TLS certificate of {} is not trusted: {}; cacert=FILE in the URI names its CA", name,
           X509_verify_cert_error_string(verdict));
    }
    const bool alert = is_alert();
    const std::string reason = take_tls_error();
    if (alert) {
      fail(ErrorKind::refused,
           "{} refused TLS: {}; cert=FILE and key=FILE in the URI give a client certificate", name, reason);
    }
    // Damage to an established link is worth another try; a failed handshake is not.
    fail(SSL_is_init_finished(ssl_.get()) == 1 ? ErrorKind::link : ErrorKind::refused,
         "TLS with {} failed: {}", name, reason);
  }

  std::unique_ptr<Socket> socket_;
  std::string expected_name_;
  bool verifies_;
  Owned<SSL, SSL_free> ssl_;
};

}  // namespace

std::unique_ptr<Transport> start_tls(std::unique_ptr<Socket> socket, const std::string& host,
                                     const TlsSettings& settings) {
  return std::make_unique<TlsTransport>(std::move(socket), host, settings);
}

}  // namespace rdbkit::net
