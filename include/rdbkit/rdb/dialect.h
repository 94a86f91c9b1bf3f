#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "rdbkit/base/enum_counts.h"
#include "rdbkit/rdb/listpack.h"
#include "rdbkit/rdb/record.h"

namespace rdbkit::rdb {

/// Something that a dialect may be unable to hold.
enum class Loss : std::uint8_t {
  field_ttl,
  library,
  stream,
  array,
  vector_set,
  module_value,
  module_aux,
  key_metadata,
  nacked_entry,
  idempotency,
  evicted_key,
  message,
  unapplied_write,
};
inline constexpr std::size_t kLossCount = 13;

using LossCounts = EnumCounts<Loss, kLossCount>;

struct LossInfo {
  std::string_view id;      ///< in reports
  std::string_view plural;  ///< in messages
};
[[nodiscard]] const LossInfo& info_of(Loss loss);

/// What one server version reads and writes.
struct Dialect {
  std::string name;  ///< for messages: "redis-7.0" or "RDB version 10"
  Family family = Family::redis;
  int version = 0;
  /// Unset for the dump's own dialect, whose values need no conversion at all.
  std::optional<BackLength> back_length;
  bool has_vector_sets = false;
  /// Whether the modules that wrote a dump are taken to be loaded. A server as it is shipped has none.
  bool has_modules = true;
  /// The server's major and minor version, or the oldest that it may be.
  std::pair<int, int> release{};
  /// Whether Lua code can use Valkey's global `server`. Valkey before 9 has it too, although its family is
  /// Redis.
  bool has_lua_server_global = false;

  /// The server that wrote `dump`.
  [[nodiscard]] static Dialect of_dump(const DumpInfo& dump);
  /// A server such as `redis-7.4`, `redis-6.2.6` or `valkey-9`. Throws a usage Error for any other.
  [[nodiscard]] static Dialect of_server(std::string_view name);
  /// A running server, by what it calls itself. One that is newer than we know reads what the newest does.
  [[nodiscard]] static std::optional<Dialect> of_release(std::string_view product, std::string_view version);
  /// The oldest server that writes RDB `version`; nullopt if we cannot write that.
  [[nodiscard]] static std::optional<Dialect> of_version(int version);

  [[nodiscard]] bool is_native() const { return !back_length; }
  /// Whether it has what came with the given RDB version.
  [[nodiscard]] bool has(int since_version) const {
    return is_native() || (since_version <= version && belongs_to(family, since_version));
  }
  [[nodiscard]] bool reads(Encoding encoding) const { return has(info_of(encoding).since_version); }

  [[nodiscard]] bool has_absolute_restore() const { return version >= 9; }
  [[nodiscard]] bool has_libraries() const { return has(10); }
  [[nodiscard]] bool has_aux_fields() const { return has(7); }
  [[nodiscard]] bool has_usage_data() const { return has(9); }
  [[nodiscard]] bool has_module_aux() const { return has_modules && has(9); }
  [[nodiscard]] bool has_key_metadata() const { return has_modules && has(13); }
  [[nodiscard]] bool has_field_ttls() const { return has(12) || has(kValkeyVersion); }
  [[nodiscard]] bool holds_field_expiry(std::int64_t expire_at_ms) const {
    constexpr std::int64_t kLatestInRedis = (std::int64_t{1} << 46) - 1;
    return has_field_ttls() && (is_native() || family == Family::valkey || expire_at_ms <= kLatestInRedis);
  }
  /// Returns false if the server has no functions, or if `code` needs an engine or a Lua global that it
  /// lacks.
  [[nodiscard]] bool can_load_library(std::string_view code) const;
  /// What is lost if it cannot hold keys of this type at all.
  [[nodiscard]] std::optional<Loss> lacks(Type type) const;
};

/// What the user asked to write for. It may depend on the dump.
class TargetChoice {
 public:
  /// Each dump's own dialect.
  TargetChoice() = default;
  /// With `only_version`, a dump that has the dialect's version already is left as it is.
  TargetChoice(Dialect dialect, bool only_version)
      : dialect_(std::move(dialect)), only_version_(only_version) {}

  [[nodiscard]] Dialect for_dump(const DumpInfo& dump) const;
  [[nodiscard]] bool names_only_a_version() const { return only_version_; }

 private:
  std::optional<Dialect> dialect_;
  bool only_version_ = false;
};

}  // namespace rdbkit::rdb
