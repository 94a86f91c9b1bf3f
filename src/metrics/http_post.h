#pragma once

#include <string>

namespace rdbkit::metrics {

struct HttpPost {
  std::string url;
  std::string user;
  std::string password;
  std::string body;
};

/// Throws an Error, which names `server`, unless the answer is a success.
void send(const HttpPost& request, const std::string& server);

}  // namespace rdbkit::metrics
