#include "object_store.h"

#include <expat.h>
#include <fmt/format.h>
#include <openssl/sha.h>

#include <array>
#include <future>
#include <utility>

#include "rdbkit/base/environment.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/net/uri.h"

namespace rdbkit::rows {
namespace {

std::string sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

// A store's answers are flat: the text of each element, by its name. What does not parse is left out.
std::map<std::string, std::string> elements_of(std::string_view xml) {
  struct Found {
    std::map<std::string, std::string> elements;
    std::string text;
  } found;
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(XML_ParserCreate(nullptr),
                                                                            XML_ParserFree);
  if (!parser) throw std::bad_alloc();
  XML_SetUserData(parser.get(), &found);
  XML_SetCharacterDataHandler(parser.get(), [](void* data, const char* text, int size) {
    static_cast<Found*>(data)->text.append(text, static_cast<std::size_t>(size));
  });
  XML_SetEndElementHandler(parser.get(), [](void* data, const char* name) {
    Found& so_far = *static_cast<Found*>(data);
    so_far.elements.try_emplace(name, trim(std::exchange(so_far.text, "")));
  });
  // Blanks keep the link alive while it joins parts.
  xml = trim(xml);
  XML_Parse(parser.get(), xml.data(), static_cast<int>(xml.size()), XML_TRUE);
  return found.elements;
}

HttpRefusal read_refusal(const HttpAnswer& answer) {
  std::map<std::string, std::string> elements = elements_of(answer.body);
  const std::string& code = elements["Code"];
  HttpRefusal refusal = {std::string(trim(code + ' ' + elements["Message"])),
                         code.empty()
                             ? answer.status == 200
                             : code == "RequestTimeout" || code == "InternalError" || code == "SlowDown"};
  if (const auto region = answer.headers.find("x-amz-bucket-region");
      region != answer.headers.end() && answer.status > 200 && answer.status < 403)
    refusal.reason += "; give --s3-region " + region->second;
  return refusal;
}

// One part is sent while the next is filled.
class Upload final : public io::ByteSink {
 public:
  explicit Upload(StoredObject object) : object_(std::move(object)) {}
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload() override {
    if (sending_.valid()) sending_.wait();
    if (id_.empty()) return;
    try {
      // The job's own stop may be why we are here.
      perform(object_.request("DELETE", "uploadId=" + id_, ""), Stop());
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the job has failed already, and parts
                                       // are no object
    }
  }

  [[nodiscard]] Kind kind() const override { return Kind::atomic; }

  void write(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (filling_.size() == part_bytes()) send_part();
      filling_.reserve(part_bytes());
      const std::string_view fitting = bytes.substr(0, part_bytes() - filling_.size());
      filling_ += fitting;
      bytes.remove_prefix(fitting.size());
    }
  }

  void commit() override {
    if (id_.empty()) return static_cast<void>(send("PUT", "", filling_));
    send_part();
    await_part();
    // It may fail, or just end, after its status has said that all is well.
    const std::string list = "<CompleteMultipartUpload>" + parts_ + "</CompleteMultipartUpload>";
    for (int failures = 1;; ++failures) {
      const HttpAnswer answer = send("POST", "uploadId=" + id_, list);
      if (elements_of(answer.body).contains("CompleteMultipartUploadResult")) break;
      if (const HttpRefusal refusal = read_refusal(answer);
          !refusal.is_passing || !pause_after(failures, object_.stop()))
        fail(ErrorKind::refused, "{}: the store did not join the parts: {}", object_.name(),
             refusal.reason.empty() ? "it gives no reason" : refusal.reason);
    }
    id_.clear();
  }

 private:
  // A store takes 10,000 parts, which makes 340 GB.
  [[nodiscard]] std::size_t part_bytes() const {
    return part_count_ < 1000 ? 8 * limits::kMiB : 36 * limits::kMiB;
  }

  HttpAnswer send(std::string method, const std::string& query, std::string_view body) {
    try {
      return perform(object_.request(std::move(method), query, body), object_.stop());
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", object_.name(), error.cause());
    }
  }

  void await_part() {
    if (sending_.valid())
      parts_ += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", part_count_,
                            sending_.get().headers["etag"]);
  }

  void send_part() {
    if (id_.empty()) id_ = percent_encoded(elements_of(send("POST", "uploads=", "").body)["UploadId"]);
    if (id_.empty())
      fail(ErrorKind::refused, "{}: the store did not begin an upload in parts", object_.name());
    await_part();
    sent_.swap(filling_);
    filling_.clear();
    sending_ = std::async(std::launch::async, [this, number = ++part_count_] {
      return send("PUT", fmt::format("partNumber={}&uploadId={}", number, id_), sent_);
    });
  }

  StoredObject object_;
  std::string id_;
  std::string filling_;
  std::string sent_;
  std::string parts_;
  std::size_t part_count_ = 0;
  std::future<HttpAnswer> sending_;
};

}  // namespace

StoredObject::StoredObject(const std::string& location, const StoreSettings& stores, const Stop& stop)
    : name_(location), stop_(stop) {
  const std::string scheme = lower_case(location.substr(0, location.find("://")));
  const std::string path = location.substr(scheme.size() + 3);
  const std::string bucket = path.substr(0, path.find('/'));
  if ((scheme != "s3" && scheme != "gs") || bucket.empty() || path.size() <= bucket.size() + 1 ||
      percent_encoded(bucket) != bucket)
    fail(ErrorKind::usage, "a location is a path, -, http(s)://…, s3://BUCKET/KEY or gs://BUCKET/KEY");
  if (scheme == "s3") {
    account_ = find_s3_account(stores);
  } else {
    std::optional<std::string> emulator = environment("STORAGE_EMULATOR_HOST");
    if (emulator && !net::is_uri(*emulator)) emulator->insert(0, "http://");
    account_ = {stores.gcs_access_key.value_or(""), stores.gcs_secret_key.value_or(""), "", "auto",
                stores.gcs_endpoint.value_or(emulator.value_or("https://storage.googleapis.com"))};
    if (!stores.gcs_access_key) tokens_.emplace(stores);
    // Google refuses its own headers beside those of a signature.
    if (!stores.gcs_access_key) project_ = stores.gcs_project;
  }
  // Amazon's certificate does not cover a bucket with dots as part of the host.
  if (account_.endpoint.empty() && !bucket.contains('.')) {
    url_ = fmt::format("https://{}.s3.{}.amazonaws.com{}", bucket, account_.region,
                       percent_encoded(path.substr(bucket.size()), "/"));
    return;
  }
  std::string endpoint = account_.endpoint.empty()
                             ? fmt::format("https://s3.{}.amazonaws.com", account_.region)
                             : account_.endpoint;
  if (!endpoint.contains("://")) endpoint.insert(0, "https://");
  url_ = endpoint + (endpoint.ends_with('/') ? "" : "/") + percent_encoded(path, "/");
}

HttpRequest StoredObject::request(std::string method, const std::string& query, std::string_view body) {
  HttpRequest request = {std::move(method),
                         query.empty() ? url_ : url_ + '?' + query,
                         {"Content-Type: application/octet-stream"},
                         body};
  // A redirect is for another region, and needs another signature.
  request.is_exact = true;
  request.read_refusal = read_refusal;
  const auto add = [&](std::string_view name, const std::string& value) {
    if (value.find_first_of("\r\n") != std::string::npos)
      fail(ErrorKind::config, "the value for {} has a line break", name);
    if (!value.empty()) request.headers.push_back(fmt::format("{}: {}", name, value));
  };
  add("x-goog-project-id", project_.value_or(""));
  if (tokens_ && !tokens_->get(stop_).empty()) add("Authorization", "Bearer " + tokens_->get(stop_));
  if (account_.access_key.empty()) return request;
  add("x-amz-content-sha256", sha256(body));
  add("x-amz-security-token", account_.session_token);
  request.signature_scope = fmt::format("aws:amz:{}:s3", account_.region);
  request.access_key = account_.access_key;
  request.secret_key = account_.secret_key;
  return request;
}

std::unique_ptr<io::ByteSink> open_upload(StoredObject object) {
  return std::make_unique<Upload>(std::move(object));
}

}  // namespace rdbkit::rows
