#pragma once

#include <chrono>

#include "rdbkit/rows/location.h"

namespace rdbkit::rows {

/// From the options, the variables, and the profile in `~/.aws`, in that order. Without a key, requests are
/// anonymous.
struct S3Account {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  std::string region;
  /// Empty for Amazon's own.
  std::string endpoint;
};

[[nodiscard]] S3Account find_s3_account(const StoreSettings& stores);

/// The access tokens of a service account, or of a user who has logged in with gcloud.
class GoogleTokens {
 public:
  /// Takes the key from the options, GOOGLE_APPLICATION_CREDENTIALS, or gcloud's own file.
  explicit GoogleTokens(const StoreSettings& stores);

  /// A valid one; empty if there is no key.
  [[nodiscard]] const std::string& get(const Stop& stop);

 private:
  std::string key_;
  std::string token_;
  std::chrono::steady_clock::time_point renew_at_;
};

}  // namespace rdbkit::rows
