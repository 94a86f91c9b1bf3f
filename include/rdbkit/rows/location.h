#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/io/byte_sink.h"
#include "rdbkit/io/byte_source.h"

/// Paths, `-`, `http(s)://`, `s3://` and `gs://`.
namespace rdbkit::rows {

/// What the user has said of the object stores. The rest comes from the usual variables and files, and never
/// from a metadata service.
struct StoreSettings {
  std::optional<std::string> s3_access_key;
  std::optional<std::string> s3_secret_key;
  std::optional<std::string> s3_region;
  std::optional<std::string> s3_endpoint;
  /// The text of a service account's key.
  std::optional<std::string> gcs_key;
  std::optional<std::string> gcs_project;
  std::optional<std::string> gcs_endpoint;
  /// An HMAC key, for the API that is like S3's.
  std::optional<std::string> gcs_access_key;
  std::optional<std::string> gcs_secret_key;
};

/// The files that a pattern stands for, sorted; anything else as it is. Throws an Error if there are none.
[[nodiscard]] std::vector<std::string> expand_location(const std::string& location);
/// For messages: without a URL's login and query.
[[nodiscard]] std::string location_name(const std::string& location);

/// Content in gzip or zstd is decompressed. `stop` must outlive the source.
[[nodiscard]] std::unique_ptr<io::ByteSource> open_location(const std::string& location,
                                                            const StoreSettings& stores, const Stop& stop);

struct WriteSettings {
  bool appends = false;
  /// Whatever the name is.
  bool gzips = false;
  /// Empty for UTF-8.
  std::string encoding;
};

/// A file or an object appears only with `commit`. `stop` must outlive the sink.
[[nodiscard]] std::unique_ptr<io::ByteSink> create_location(const std::string& location,
                                                            const WriteSettings& settings,
                                                            const StoreSettings& stores, const Stop& stop);

}  // namespace rdbkit::rows
