#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "rdbkit/base/stop.h"
#include "rdbkit/io/file.h"
#include "rdbkit/net/uri.h"

namespace rdbkit::net {

/// Bytes to and from one server. A link that closes, breaks or stays silent throws a link Error.
class Transport {
 public:
  virtual ~Transport() = default;
  /// Reads at least one byte.
  [[nodiscard]] virtual std::size_t read(char* to, std::size_t size) = 0;
  virtual void write(std::string_view bytes) = 0;
  /// Whether it has taken bytes from the socket that `read` has not returned yet.
  [[nodiscard]] virtual bool holds_input() const { return false; }
};

enum class End : std::uint8_t { local, remote };
/// The numeric address of one end of a socket; IPv4's loopback for a Unix socket.
[[nodiscard]] Endpoint address_of(int descriptor, End end);

/// A TCP or Unix connection. `settings` and `stop` must outlive it.
class Socket final : public Transport {
 public:
  Socket(const Endpoint& endpoint, const LinkSettings& settings, const Stop& stop);
  /// For a connection that was accepted.
  Socket(io::File file, const LinkSettings& settings, const Stop& stop)
      : file_(std::move(file)), settings_(settings), stop_(stop) {}

  [[nodiscard]] std::size_t read(char* to, std::size_t size) override;
  void write(std::string_view bytes) override;

  void read_in_bulk() { reads_in_bulk_ = true; }

  /// For a layer that works on the descriptor itself, which never blocks.
  [[nodiscard]] int descriptor() const { return file_.descriptor(); }
  [[nodiscard]] const std::string& name() const { return file_.name(); }
  void wait(Stop::Event event) const;
  /// `code` is an errno, or 0 if the server closed the connection.
  [[noreturn]] void fail_lost(int code) const;

 private:
  io::File file_;
  const LinkSettings& settings_;
  const Stop& stop_;
  bool reads_in_bulk_ = false;
};

}  // namespace rdbkit::net
