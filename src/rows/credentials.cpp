#include "credentials.h"

#include <openssl/pem.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "http.h"
#include "rdbkit/base/base64.h"
#include "rdbkit/base/clock.h"
#include "rdbkit/base/environment.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/file.h"

namespace rdbkit::rows {
namespace {

using Json = nlohmann::json;
using Text = std::optional<std::string>;

std::string read_if_there(const std::string& path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable) ? io::read_small_file(path, limits::kMiB) : "";
}

std::string in_home(std::string_view path) { return environment("HOME").value_or("").append(path); }

std::string google_key(const StoreSettings& stores) {
  if (stores.gcs_key) return *stores.gcs_key;
  const Text named = environment("GOOGLE_APPLICATION_CREDENTIALS");
  return named ? io::read_small_file(*named, limits::kMiB)
               : read_if_there(in_home("/.config/gcloud/application_default_credentials.json"));
}

void read_profile(std::string_view text, const std::string& profile,
                  std::map<std::string, std::string>& settings) {
  bool is_inside = false;
  for (const std::string_view untrimmed : lines_of(text)) {
    const std::string_view line = trim(untrimmed);
    if (line.starts_with('[')) {
      const std::vector<std::string_view> words = split(line.substr(0, line.find(']')), "[ \t");
      is_inside =
          !words.empty() && words.back() == profile && (words.size() == 1 || words.front() == "profile");
    } else if (const std::size_t equals = line.find('='); is_inside && equals != std::string_view::npos) {
      settings[lower_case(trim(line.substr(0, equals)))] = trim(line.substr(equals + 1));
    }
  }
}

std::string base64_for_urls(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::string signature(const std::string& text, const std::string& pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> in(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(
          in.get(), nullptr, [](auto... /*prompt*/) { return 0; }, nullptr),
      EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::size_t size = key ? static_cast<std::size_t>(EVP_PKEY_get_size(key.get())) : 0;
  std::string bytes(size, 0);
  if (!key || EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(bytes.data()), &size,
                     reinterpret_cast<const unsigned char*>(text.data()), text.size()) != 1)
    fail(ErrorKind::config, "the GCS key has no usable private_key");
  return bytes.substr(0, size);
}

std::string token_request(const Json& key, const std::string& token_uri) {
  constexpr std::int64_t kLifeSeconds = 3600;
  const auto field = [&](const char* name) { return percent_encoded(key.value(name, "")); };
  if (key.value("type", "") == "authorized_user") {
    return fmt::format("grant_type=refresh_token&client_id={}&client_secret={}&refresh_token={}",
                       field("client_id"), field("client_secret"), field("refresh_token"));
  }
  const std::int64_t now = unix_time_ms() / 1000;
  const Json header = {{"alg", "RS256"}, {"typ", "JWT"}, {"kid", key.value("private_key_id", "")}};
  const Json claims = {{"iss", key.value("client_email", "")},
                       {"scope", "https://www.googleapis.com/auth/devstorage.read_write"},
                       {"aud", token_uri},
                       {"iat", now},
                       {"exp", now + kLifeSeconds}};
  const std::string text = base64_for_urls(header.dump()) + '.' + base64_for_urls(claims.dump());
  return fmt::format("grant_type={}&assertion={}.{}",
                     percent_encoded("urn:ietf:params:oauth:grant-type:jwt-bearer"), text,
                     base64_for_urls(signature(text, key.value("private_key", ""))));
}

}  // namespace

S3Account find_s3_account(const StoreSettings& stores) {
  std::map<std::string, std::string> profile;
  const std::string name = environment("AWS_PROFILE").value_or("default");
  read_profile(read_if_there(environment("AWS_CONFIG_FILE").value_or(in_home("/.aws/config"))), name,
               profile);
  read_profile(
      read_if_there(environment("AWS_SHARED_CREDENTIALS_FILE").value_or(in_home("/.aws/credentials"))), name,
      profile);
  const auto first_of = [](std::initializer_list<Text> choices) {
    const auto* chosen =
        std::ranges::find_if(choices, [](const Text& text) { return !text.value_or("").empty(); });
    return chosen == choices.end() ? "" : chosen->value_or("");
  };
  S3Account account = {profile["aws_access_key_id"], profile["aws_secret_access_key"],
                       profile["aws_session_token"],
                       first_of({stores.s3_region, environment("AWS_REGION"),
                                 environment("AWS_DEFAULT_REGION"), profile["region"], "us-east-1"}),
                       first_of({stores.s3_endpoint, environment("AWS_ENDPOINT_URL_S3"),
                                 environment("AWS_ENDPOINT_URL"), profile["endpoint_url"]})};
  // The parts of one key must come from one place.
  if (stores.s3_access_key || environment("AWS_ACCESS_KEY_ID")) {
    account.access_key = first_of({stores.s3_access_key, environment("AWS_ACCESS_KEY_ID")});
    account.secret_key = first_of({stores.s3_secret_key, environment("AWS_SECRET_ACCESS_KEY")});
    account.session_token = stores.s3_access_key ? "" : environment("AWS_SESSION_TOKEN").value_or("");
  }
  if (account.access_key.empty() && environment("AWS_PROFILE")) {
    fail(ErrorKind::config,
         "the AWS profile \"{}\" has no aws_access_key_id; for SSO or a role, aws configure "
         "export-credentials gives the variables to set",
         name);
  }
  return account;
}

GoogleTokens::GoogleTokens(const StoreSettings& stores) : key_(google_key(stores)) {}

const std::string& GoogleTokens::get(const Stop& stop) {
  const auto now = std::chrono::steady_clock::now();
  if (key_.empty() || (!token_.empty() && now < renew_at_)) return token_;
  const Json key = Json::parse(key_, nullptr, false);
  const std::string type = key.is_object() ? key.value("type", "") : "";
  if (type != "service_account" && type != "authorized_user")
    fail(ErrorKind::config, "the GCS key is not the JSON of a service_account or an authorized_user");
  const std::string uri = key.value("token_uri", "https://oauth2.googleapis.com/token");
  const std::string body = token_request(key, uri);
  try {
    const Json answer = Json::parse(perform({.method = "POST",
                                             .url = uri,
                                             .headers = {"Content-Type: application/x-www-form-urlencoded"},
                                             .body = body,
                                             .is_exact = true},
                                            stop)
                                        .body,
                                    nullptr, false);
    if (!answer.is_object() || !answer.contains("access_token"))
      fail(ErrorKind::refused, "the answer has none");
    renew_at_ = now + std::chrono::seconds(answer.value("expires_in", 0)) / 2;
    return token_ = answer["access_token"];
  } catch (const Error& error) {
    fail(error.kind(), "cannot get a GCS token from {}: {}", uri, error.cause());
  }
}

}  // namespace rdbkit::rows
