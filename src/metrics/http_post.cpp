#include "http_post.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include <memory>

#include "rdbkit/base/environment.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::metrics {
namespace {

// Linking an HTTP library would add 3 to 8 ms to every start of rct, so it is loaded on first use.
template <typename Function>
Function* curl_function(const char* name) {
  static void* const library = ::dlopen("libcurl.so.4", RTLD_NOW);
  if (library == nullptr) fail(ErrorKind::io, "libcurl.so.4 is not installed");
  return reinterpret_cast<Function*>(::dlsym(library, name));
}

std::size_t keep_beginning(char* bytes, std::size_t /*one*/, std::size_t size, void* answer) {
  constexpr std::size_t kMostBytes = 200;
  std::string& text = *static_cast<std::string*>(answer);
  text.append(bytes, std::min(size, kMostBytes - text.size()));
  return size;
}

}  // namespace

void send(const HttpPost& request, const std::string& server) {
  constexpr long kTimeoutSeconds = 10;
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(
      curl_function<decltype(curl_easy_init)>("curl_easy_init")(),
      curl_function<decltype(curl_easy_cleanup)>("curl_easy_cleanup"));
  const auto set = [&](CURLoption option, auto value) {
    curl_function<decltype(curl_easy_setopt)>("curl_easy_setopt")(curl.get(), option, value);
  };
  std::string answer;
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_USERNAME, request.user.c_str());
  set(CURLOPT_PASSWORD, request.password.c_str());
  set(CURLOPT_POSTFIELDS, request.body.c_str());
  set(CURLOPT_WRITEFUNCTION, keep_beginning);
  set(CURLOPT_WRITEDATA, &answer);
  set(CURLOPT_TIMEOUT, kTimeoutSeconds);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_PROXY, "");
  if (const auto ca_file = environment("SSL_CERT_FILE")) set(CURLOPT_CAINFO, ca_file->c_str());
  if (const CURLcode code = curl_function<decltype(curl_easy_perform)>("curl_easy_perform")(curl.get());
      code != CURLE_OK)
    fail(ErrorKind::link, "{}: {}", server,
         curl_function<decltype(curl_easy_strerror)>("curl_easy_strerror")(code));
  long status = 0;
  curl_function<decltype(curl_easy_getinfo)>("curl_easy_getinfo")(curl.get(), CURLINFO_RESPONSE_CODE,
                                                                  &status);
  if (status / 100 != 2) fail(ErrorKind::refused, "{} answered {}: {}", server, status, trim(answer));
}

}  // namespace rdbkit::metrics
