#pragma once

#include <memory>

#include "socket.h"

namespace rdbkit::net {

/// Shakes hands over `socket`. A certificate that either side rejects throws a refused Error.
[[nodiscard]] std::unique_ptr<Transport> start_tls(std::unique_ptr<Socket> socket, const std::string& host,
                                                   const TlsSettings& settings);

}  // namespace rdbkit::net
