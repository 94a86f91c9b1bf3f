#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "rdbkit/io/byte_source.h"

/// Requests are tried again after a lost link or a server's passing trouble, as long as nothing of the answer
/// has been handed on. Any answer but a success throws an Error, which repeats no secret.
namespace rdbkit::rows {

struct HttpAnswer {
  long status = 0;
  std::string body;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;
};

/// What a server means by an answer that is no success.
struct HttpRefusal {
  std::string reason;
  bool is_passing = false;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  std::vector<std::string> headers{};
  /// It must outlive the request.
  std::string_view body{};
  /// To sign it as S3 requires: `aws:amz:REGION:s3`, and the key.
  std::string signature_scope{};
  std::string access_key{};
  std::string secret_key{};
  /// Whether the URL must be taken to the letter, without redirects.
  bool is_exact = false;
  std::function<HttpRefusal(const HttpAnswer&)> read_refusal{};
};

/// For short answers.
HttpAnswer perform(HttpRequest request, const Stop& stop);
/// `stop` must outlive the source.
[[nodiscard]] std::unique_ptr<io::ByteSource> open_download(HttpRequest request, const Stop& stop);

/// Sleeps before another try at a server that is in trouble. False after about half a minute of them.
[[nodiscard]] bool pause_after(int failures, const Stop& stop);

}  // namespace rdbkit::rows
