#pragma once

#include <optional>

#include "rdbkit/base/stop.h"
#include "rdbkit/io/file.h"
#include "rdbkit/net/uri.h"

namespace rdbkit::net {

/// A TCP socket that waits for calls.
class Listener {
 public:
  /// Port 0 takes any that is free. Throws an I/O Error.
  explicit Listener(const Endpoint& address);

  [[nodiscard]] std::uint16_t port() const;
  /// The next call, or nullopt if `timeout` passes first.
  [[nodiscard]] std::optional<io::File> accept(std::chrono::milliseconds timeout, const Stop& stop) const;

 private:
  io::File socket_;
};

}  // namespace rdbkit::net
