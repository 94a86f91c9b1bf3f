#include "http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <utility>

#include "rdbkit/base/environment.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"

namespace rdbkit::rows {
namespace {

using namespace std::chrono_literals;

constexpr int kAttemptsAtLinks = 4;
constexpr long kPatienceSeconds = 60;

class Transfer final : public io::ByteSource {
 public:
  Transfer(HttpRequest request, const Stop& stop) : request_(std::move(request)), stop_(stop) {
    if (!curl_ || !multi_) throw std::bad_alloc();
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_REDIR_PROTOCOLS_STR, request_.url.starts_with("https") ? "https" : "http,https");
    set(CURLOPT_FOLLOWLOCATION, request_.is_exact ? 0L : 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_PATH_AS_IS, request_.is_exact ? 1L : 0L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_USERAGENT, "rdbkit");
    set(CURLOPT_CONNECTTIMEOUT, kPatienceSeconds);
    set(CURLOPT_ERRORBUFFER, problem_.data());
    set(CURLOPT_WRITEFUNCTION, &Transfer::receive);
    set(CURLOPT_WRITEDATA, this);
    for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE"}) {
      if (const auto path = environment(variable)) set(CURLOPT_CAINFO, path->c_str());
    }
    if (request_.method != "GET") set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    if (request_.method == "PUT" || request_.method == "POST") {
      set(CURLOPT_POSTFIELDS, request_.body.empty() ? "" : request_.body.data());
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
    }
    if (!request_.signature_scope.empty()) {
      set(CURLOPT_AWS_SIGV4, request_.signature_scope.c_str());
      set(CURLOPT_USERNAME, request_.access_key.c_str());
      set(CURLOPT_PASSWORD, request_.secret_key.c_str());
    }
    for (const std::string& header : request_.headers)
      headers_.reset(curl_slist_append(headers_.release(), header.c_str()));
    set(CURLOPT_HTTPHEADER, headers_.get());
    curl_multi_add_handle(multi_.get(), curl_.get());
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() override { curl_multi_remove_handle(multi_.get(), curl_.get()); }

  std::size_t read(char* to, std::size_t size) override {
    if (taken_ == received_.size()) {
      received_.clear();
      taken_ = 0;
      await();
    }
    size = received_.copy(to, size, taken_);
    taken_ += size;
    consumed_ += size;
    return size;
  }
  bool is_idle() override { return false; }
  [[nodiscard]] std::uint64_t bytes_consumed() const override { return consumed_; }

  [[nodiscard]] HttpAnswer answer(std::string body) const {
    HttpAnswer answer = {status(), std::move(body), {}};
    for (curl_header* header = nullptr;
         (header = curl_easy_nextheader(curl_.get(), CURLH_HEADER, -1, header)) != nullptr;)
      answer.headers[lower_case(header->name)] = header->value;
    return answer;
  }

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  [[nodiscard]] long status() const {
    long code = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  static std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t size, void* data) {
    auto& self = *static_cast<Transfer*>(data);
    const bool is_content = self.status() / 100 == 2;
    if (is_content || self.refusal_.size() < 4 * limits::kKiB)
      (is_content ? self.received_ : self.refusal_).append(bytes, size);
    return size;
  }

  // Until there are bytes, or the answer is whole.
  void await() {
    constexpr int kPollMs = 100;
    auto heard_at = std::chrono::steady_clock::now();
    for (curl_off_t sent = 0; !is_done_;) {
      stop_.check();
      int running = 0;
      curl_multi_perform(multi_.get(), &running);
      if (!received_.empty()) return;
      curl_off_t sent_now = 0;
      curl_easy_getinfo(curl_.get(), CURLINFO_SIZE_UPLOAD_T, &sent_now);
      if (std::exchange(sent, sent_now) != sent_now) heard_at = std::chrono::steady_clock::now();
      int queued = 0;
      const CURLMsg* const end = curl_multi_info_read(multi_.get(), &queued);
      if (end != nullptr ||
          std::chrono::steady_clock::now() - heard_at > std::chrono::seconds(kPatienceSeconds)) {
        conclude(end != nullptr ? end->data.result : CURLE_OPERATION_TIMEDOUT);
        heard_at = std::chrono::steady_clock::now();
      } else {
        curl_multi_poll(multi_.get(), nullptr, 0, kPollMs, nullptr);
      }
    }
  }

  void conclude(CURLcode code) {
    const long answered = status();
    is_done_ = code == CURLE_OK && answered / 100 == 2;
    if (is_done_) return;
    const std::string cause = problem_.front() != 0 ? problem_.data() : curl_easy_strerror(code);
    if (consumed_ > 0)
      fail(ErrorKind::truncated, "the download broke off after {} bytes: {}", consumed_, cause);
    constexpr std::array kLostLinks = {
        CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR,
        CURLE_SEND_ERROR,           CURLE_RECV_ERROR,      CURLE_GOT_NOTHING,
        CURLE_OPERATION_TIMEDOUT,   CURLE_PARTIAL_FILE,    CURLE_HTTP2,
        CURLE_HTTP2_STREAM};
    const HttpRefusal refusal = request_.read_refusal
                                    ? request_.read_refusal(answer(refusal_))
                                    : HttpRefusal{refusal_.starts_with('{') ? refusal_.substr(0, 200) : ""};
    const bool is_passing =
        code == CURLE_OK
            ? refusal.is_passing || answered == 429 || answered == 408 || (answered >= 500 && answered != 501)
            : std::ranges::contains(kLostLinks, code) && failures_ + 1 < kAttemptsAtLinks;
    curl_multi_remove_handle(multi_.get(), curl_.get());
    if (is_passing && pause_after(++failures_, stop_)) {
      refusal_.clear();
      curl_multi_add_handle(multi_.get(), curl_.get());
      return;
    }
    if (code != CURLE_OK) fail(ErrorKind::io, "{}", cause);
    fail(ErrorKind::refused, "the server answered {}{}{}", answered, refusal.reason.empty() ? "" : ": ",
         refusal.reason);
  }

  HttpRequest request_;
  const Stop& stop_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> problem_{};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(), curl_multi_cleanup};
  std::string received_;
  std::string refusal_;
  std::size_t taken_ = 0;
  std::uint64_t consumed_ = 0;
  int failures_ = 0;
  bool is_done_ = false;
};

}  // namespace

HttpAnswer perform(HttpRequest request, const Stop& stop) {
  Transfer transfer(std::move(request), stop);
  std::string body;
  std::array<char, 4096> bytes{};
  while (const std::size_t size = transfer.read(bytes.data(), bytes.size())) {
    body.append(bytes.data(), size);
    if (body.size() > limits::kMiB)
      fail(ErrorKind::unsupported, "the server's answer is above the limit of 1 MiB");
  }
  return transfer.answer(std::move(body));
}

std::unique_ptr<io::ByteSource> open_download(HttpRequest request, const Stop& stop) {
  return std::make_unique<Transfer>(std::move(request), stop);
}

bool pause_after(int failures, const Stop& stop) {
  constexpr int kMostPauses = 7;
  if (failures <= kMostPauses) stop.sleep(125ms * (1 << failures));
  return failures <= kMostPauses;
}

}  // namespace rdbkit::rows
