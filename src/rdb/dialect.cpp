#include "rdbkit/rdb/dialect.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "lua_globals.h"
#include "rdbkit/base/error.h"

namespace rdbkit::rdb {
namespace {

struct Release {
  std::string_view product;
  std::pair<int, int> since;
  int rdb_version;
  BackLength back_length = BackLength::padded;
  bool has_vector_sets = false;
};

// The releases that changed what a server loads, oldest first.
constexpr auto kReleases = std::to_array<Release>({
    {"redis", {2, 6}, 6},
    {"redis", {3, 2}, 7},
    {"redis", {4, 0}, 8},
    {"redis", {5, 0}, 9},
    {"redis", {7, 0}, 10},
    {"redis", {7, 2}, 11},
    {"redis", {7, 4}, 12},
    {"redis", {8, 0}, 12, BackLength::padded, true},
    {"redis", {8, 6}, 13, BackLength::padded, true},
    {"redis", {8, 8}, 14, BackLength::minimal, true},
    {"valkey", {7, 0}, 11},
    {"valkey", {9, 0}, kValkeyVersion},
    {"valkey", {9, 1}, kValkeyVersion, BackLength::minimal},
});

Dialect dialect_of(const Release& release, std::string name) {
  return {.name = std::move(name),
          .family = release.rdb_version == kValkeyVersion ? Family::valkey : Family::redis,
          .version = release.rdb_version,
          .back_length = release.back_length,
          .has_vector_sets = release.has_vector_sets,
          .release = release.since,
          .has_lua_server_global = release.product == "valkey"};
}

const Release* find_release(std::string_view product, std::pair<int, int> version) {
  const Release* match = nullptr;
  for (const Release& release : kReleases) {
    if (release.product == product && release.since <= version) match = &release;
  }
  return match;
}

// Takes the digits at the front of `text`, and one dot after them.
std::optional<int> take_number(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find('.'));
  text.remove_prefix(std::min(text.size(), digits.size() + 1));
  return parse_number<std::uint8_t>(digits);
}

}  // namespace

const LossInfo& info_of(Loss loss) {
  static constexpr std::array<LossInfo, kLossCount> kLosses = {{
      {"field_ttls", "hash field TTLs"},
      {"libraries", "function libraries"},
      {"streams", "streams"},
      {"arrays", "arrays"},
      {"vector_sets", "vector sets"},
      {"module_values", "module values"},
      {"module_aux", "modules' aux data"},
      {"key_metadata", "modules' key metadata"},
      {"nacked_entries", "the NACKed state of pending stream entries"},
      {"idempotency", "streams' idempotency (IDMP) data"},
      {"evicted_keys", "keys that the target evicted"},
      {"messages", "sharded messages (SPUBLISH)"},
      {"unapplied_writes", "writes on the source that were not applied (at least this many)"},
  }};
  return kLosses.at(std::to_underlying(loss));
}

Dialect Dialect::of_dump(const DumpInfo& dump) {
  return {.name = fmt::format("RDB version {}", dump.version),
          .family = dump.family,
          .version = dump.version,
          .back_length = std::nullopt,
          .has_vector_sets = true};
}

Dialect Dialect::of_server(std::string_view name) {
  const std::string lower = lower_case(name);
  const std::size_t dash = std::min(lower.size(), lower.find_first_of("-: 0123456789"));
  const std::string_view product = std::string_view(lower).substr(0, dash);
  std::string_view rest = std::string_view(lower).substr(dash);
  rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of("-: ")));
  const std::optional<int> major = take_number(rest);
  const std::optional<int> minor = rest.empty() ? 0 : take_number(rest);
  const bool well_formed = major && minor && (rest.empty() || take_number(rest)) && rest.empty();
  const std::pair version(major.value_or(0), minor.value_or(0));

  const Release* const match = well_formed ? find_release(product, version) : nullptr;
  if (match == nullptr || find_release(product, {INT_MAX, 0})->since < version) {
    fail(ErrorKind::usage,
         "unknown server \"{}\": name one from redis-2.6 to redis-8.8 or valkey-7.2 to valkey-9.1", name);
  }
  Dialect dialect = dialect_of(*match, lower);
  dialect.release = version;
  dialect.has_modules = false;
  return dialect;
}

std::optional<Dialect> Dialect::of_release(std::string_view product, std::string_view version) {
  const int major = take_number(version).value_or(0);
  const int minor = take_number(version).value_or(0);
  const Release* const match = find_release(product, {major, minor});
  if (match == nullptr) return std::nullopt;
  Dialect dialect = dialect_of(*match, fmt::format("{}-{}.{}", product, major, minor));
  dialect.has_modules = false;
  dialect.release = {major, minor};
  return dialect;
}

std::optional<Dialect> Dialect::of_version(int version) {
  const auto* release = std::ranges::find(kReleases, version, &Release::rdb_version);
  if (release == kReleases.end()) return std::nullopt;
  // Of Valkey's version 80, only the newest release's listpack form has been observed.
  if (version == kValkeyVersion) release = &kReleases.back();
  return dialect_of(*release, fmt::format("RDB version {}", version));
}

bool Dialect::can_load_library(std::string_view code) const {
  if (!has_libraries()) return false;
  if (is_native() || has_lua_server_global) return true;
  // Only Valkey has other engines than Lua.
  const bool is_lua = lower_case(code.substr(0, code.find_first_of(" \t\r\n"))) == "#!lua";
  return is_lua && !reads_lua_global(code.substr(std::min(code.size(), code.find('\n'))), "server");
}

std::optional<Loss> Dialect::lacks(Type type) const {
  if (type == Type::stream && !reads(Encoding::stream_v1)) return Loss::stream;
  if (type == Type::array && !reads(Encoding::array)) return Loss::array;
  if (type == Type::module && !(has_modules && reads(Encoding::module))) return Loss::module_value;
  if (type == Type::vectorset && !has_vector_sets) return Loss::vector_set;
  return std::nullopt;
}

Dialect TargetChoice::for_dump(const DumpInfo& dump) const {
  if (!dialect_ || (only_version_ && dialect_->version == dump.version)) return Dialect::of_dump(dump);
  return *dialect_;
}

}  // namespace rdbkit::rdb
