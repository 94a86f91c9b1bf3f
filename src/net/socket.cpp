#include "socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <expected>
#include <optional>
#include <system_error>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/net/locate.h"

namespace rdbkit::net {
namespace {

std::chrono::milliseconds as_timeout(std::chrono::milliseconds setting) {
  return setting.count() == 0 ? Stop::kForever : setting;
}

void set_option(const io::File& socket, int level, int name, int value) {
  if (value > 0) ::setsockopt(socket.descriptor(), level, name, &value, sizeof value);
}

// Returns nullopt with `errno` set.
std::optional<io::File> try_connect(const sockaddr* address, socklen_t size, const Endpoint& endpoint,
                                    const LinkSettings& settings, const Stop& stop) {
  io::File socket(::socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                  endpoint.name());
  if (socket.descriptor() < 0) return std::nullopt;
  set_option(socket, SOL_SOCKET, SO_SNDBUF, settings.send_buffer_bytes);
  set_option(socket, SOL_SOCKET, SO_RCVBUF, settings.receive_buffer_bytes);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  int problem = ::connect(socket.descriptor(), address, size) == 0 ? 0 : errno;
  if (problem == EINPROGRESS) {
    socklen_t problem_size = sizeof problem;
    problem = ETIMEDOUT;
    if (stop.wait_for(socket.descriptor(), Stop::Event::writable, as_timeout(settings.connect_timeout))) {
      ::getsockopt(socket.descriptor(), SOL_SOCKET, SO_ERROR, &problem, &problem_size);
    }
  }
  if (problem == 0) return socket;
  errno = problem;
  return std::nullopt;
}

using AddressList = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

// The error is a code of getaddrinfo.
std::expected<AddressList, int> get_addresses(const Endpoint& endpoint) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  const int code =
      ::getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &first);
  if (code != 0) return std::unexpected(code);
  return AddressList(first, ::freeaddrinfo);
}

Endpoint get_numeric_endpoint(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), parse_number<std::uint16_t>(port.data()).value_or(0)};
}

io::File connect_to(const Endpoint& endpoint, const LinkSettings& settings, const Stop& stop) {
  if (endpoint.port == 0) {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    errno = ENAMETOOLONG;
    if (endpoint.host.copy(address.sun_path, sizeof address.sun_path) < sizeof address.sun_path) {
      auto socket =
          try_connect(reinterpret_cast<const sockaddr*>(&address), sizeof address, endpoint, settings, stop);
      if (socket) return std::move(*socket);
    }
  } else {
    const auto addresses = get_addresses(endpoint);
    if (!addresses)
      fail(ErrorKind::link, "cannot connect to {}: {}", endpoint.name(), ::gai_strerror(addresses.error()));
    for (const addrinfo* address = addresses->get(); address != nullptr; address = address->ai_next) {
      if (auto socket = try_connect(address->ai_addr, address->ai_addrlen, endpoint, settings, stop)) {
        return std::move(*socket);
      }
    }
  }
  const std::string reason = std::generic_category().message(errno);
  fail(ErrorKind::link, "cannot connect to {}: {}", endpoint.name(), reason);
}

}  // namespace

Endpoint address_of(int descriptor, End end) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if ((end == End::local ? ::getsockname : ::getpeername)(descriptor, address, &size) != 0) return {};
  return storage.ss_family == AF_UNIX ? Endpoint{"127.0.0.1", 0} : get_numeric_endpoint(address, size);
}

std::set<std::string> resolve_host(const std::string& host) {
  std::set<std::string> hosts;
  const auto addresses = get_addresses({host, 0});
  for (const addrinfo* address = addresses ? addresses->get() : nullptr; address != nullptr;
       address = address->ai_next)
    hosts.insert(get_numeric_endpoint(address->ai_addr, address->ai_addrlen).host);
  return hosts;
}

Socket::Socket(const Endpoint& endpoint, const LinkSettings& settings, const Stop& stop)
    : file_(connect_to(endpoint, settings, stop)), settings_(settings), stop_(stop) {}

std::size_t Socket::read(char* to, std::size_t size) {
  while (true) {
    const ssize_t got = ::recv(descriptor(), to, size, 0);
    if (got > 0) return static_cast<std::size_t>(got);
    if (got == 0 || errno != EAGAIN) fail_lost(got == 0 ? 0 : errno);
    wait(Stop::Event::readable);
  }
}

void Socket::write(std::string_view bytes) {
  while (!bytes.empty()) {
    if (const ssize_t sent = ::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL); sent >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(sent));
    } else if (errno == EAGAIN) {
      wait(Stop::Event::writable);
    } else {
      fail_lost(errno);
    }
  }
}

void Socket::wait(Stop::Event event) const {
  if (reads_in_bulk_) stop_.sleep(std::chrono::milliseconds(1));
  if (stop_.wait_for(descriptor(), event, as_timeout(settings_.read_timeout))) return;
  fail(ErrorKind::link, "{} timed out: it was silent for {} ms", name(), settings_.read_timeout.count());
}

void Socket::fail_lost(int code) const {
  if (code == 0) fail(ErrorKind::link, "{} closed the connection", name());
  fail(ErrorKind::link, "lost the connection to {}: {}", name(), std::generic_category().message(code));
}

}  // namespace rdbkit::net
