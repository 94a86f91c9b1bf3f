#pragma once

#include "credentials.h"
#include "http.h"

namespace rdbkit::rows {

/// An object in S3, or in GCS, whose XML API is the same.
class StoredObject {
 public:
  /// Throws a usage Error unless it is `s3://BUCKET/KEY` or `gs://BUCKET/KEY`. `stop` must outlive it.
  StoredObject(const std::string& location, const StoreSettings& stores, const Stop& stop);

  /// `query` must be sorted and encoded, as the signature needs it.
  [[nodiscard]] HttpRequest request(std::string method, const std::string& query, std::string_view body);
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Stop& stop() const { return stop_; }

 private:
  std::string name_;
  const Stop& stop_;
  std::string url_;
  S3Account account_;
  std::optional<GoogleTokens> tokens_;
  std::optional<std::string> project_;
};

/// The object appears with `commit`, and without that its parts are removed.
[[nodiscard]] std::unique_ptr<io::ByteSink> open_upload(StoredObject object);

}  // namespace rdbkit::rows
