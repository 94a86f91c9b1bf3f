#include "rdbkit/net/listener.h"

#include <netdb.h>
#include <sys/socket.h>

#include "rdbkit/base/error.h"
#include "socket.h"

namespace rdbkit::net {
namespace {

io::File listen_on(const Endpoint& address) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int code =
          ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found)) {
    fail(ErrorKind::io, "cannot listen on {}: {}", address.host, ::gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  io::File socket(::socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), address.name());
  if (socket.descriptor() < 0) fail_system("listen on", address.name());
  const int yes = 1;
  ::setsockopt(socket.descriptor(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (::bind(socket.descriptor(), found->ai_addr, found->ai_addrlen) != 0 ||
      ::listen(socket.descriptor(), SOMAXCONN) != 0) {
    fail_system("listen on", address.name());
  }
  return socket;
}

}  // namespace

Listener::Listener(const Endpoint& address) : socket_(listen_on(address)) {}

std::uint16_t Listener::port() const { return address_of(socket_.descriptor(), End::local).port; }

std::optional<io::File> Listener::accept(std::chrono::milliseconds timeout, const Stop& stop) const {
  if (!stop.wait_for(socket_.descriptor(), Stop::Event::readable, timeout)) return std::nullopt;
  const int descriptor = ::accept4(socket_.descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  return io::File(descriptor, address_of(descriptor, End::remote).name());
}

}  // namespace rdbkit::net
