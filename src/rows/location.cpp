#include "rdbkit/rows/location.h"

#include <glob.h>

#include <algorithm>
#include <filesystem>

#include "charset.h"
#include "object_store.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/codec.h"
#include "rdbkit/net/uri.h"

namespace rdbkit::rows {
namespace {

bool is_web(const std::string& location) {
  return lower_case(location).starts_with("http://") || lower_case(location).starts_with("https://");
}

// The old text goes into the new file, so that a failure leaves the old one as it was.
void copy_lines(const std::string& path, const WriteSettings& settings, const Stop& stop,
                io::ByteSink& sink) {
  auto old = io::open_source(path, stop);
  if (!settings.encoding.empty()) old = decoded(std::move(old), settings.encoding);
  std::string chunk(limits::kBatchBytes, 0);
  char last = '\n';
  while (const std::size_t size = old->read(chunk.data(), chunk.size())) {
    sink.write({chunk.data(), size});
    last = chunk[size - 1];
  }
  if (last != '\n' && last != '\r') sink.write("\n");
}

}  // namespace

std::vector<std::string> expand_location(const std::string& location) {
  if (location == "-" || net::is_uri(location) || std::filesystem::exists(location)) return {location};
  if (location.find_first_of("*?[{") == std::string::npos) {
    errno = ENOENT;
    fail_system("open", location);
  }
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no ~ is expanded
  if (::glob(location.c_str(), GLOB_BRACE, nullptr, &found) != 0)
    fail(ErrorKind::io, "no file matches {}", location);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::ranges::sort(paths);
  paths.erase(std::ranges::unique(paths).begin(), paths.end());
  return paths;
}

std::string location_name(const std::string& location) {
  if (!is_web(location)) return location == "-" ? "stdin" : location;
  const std::size_t host_at = location.find("//") + 2;
  const std::string rest = location.substr(host_at, location.find('?') - host_at);
  return location.substr(0, host_at) + rest.substr(rest.rfind('@', rest.find('/')) + 1);
}

std::unique_ptr<io::ByteSource> open_location(const std::string& location, const StoreSettings& stores,
                                              const Stop& stop) {
  if (!net::is_uri(location)) return io::open_source(location, stop);
  HttpRequest request = {.url = location};
  if (!is_web(location)) request = StoredObject(location, stores, stop).request("GET", "", "");
  return io::decompressed(open_download(std::move(request), stop));
}

std::unique_ptr<io::ByteSink> create_location(const std::string& location, const WriteSettings& settings,
                                              const StoreSettings& stores, const Stop& stop) {
  if (is_web(location)) fail(ErrorKind::usage, "an HTTP address can only be read");
  if (net::is_uri(location) && settings.appends) fail(ErrorKind::usage, "an object cannot be appended to");
  io::check_output_extension(location);
  auto sink = net::is_uri(location) ? open_upload(StoredObject(location, stores, stop))
                                    : io::open_plain_sink(location);
  sink = io::compressed(std::move(sink), settings.gzips ? ".gz" : location);
  if (!settings.encoding.empty()) sink = encoded(std::move(sink), settings.encoding);
  if (!settings.appends || sink->kind() != io::ByteSink::Kind::atomic || !std::filesystem::exists(location))
    return sink;
  try {
    copy_lines(location, settings, stop, *sink);
  } catch (Error& error) {
    error.locate({.source = location});
    throw;
  }
  return sink;
}

}  // namespace rdbkit::rows
