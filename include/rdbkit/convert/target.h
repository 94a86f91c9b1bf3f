#pragma once

#include <cstdint>
#include <functional>

#include "rdbkit/rdb/dialect.h"

namespace rdbkit::convert {

/// Whom values are converted for, and what may be lost on the way.
struct Target {
  rdb::Dialect dialect;
  bool allow_loss = false;
  /// Against this, a hash field that must lose its TTL is dropped if it is due, and not kept for ever.
  std::int64_t now_ms = 0;
  /// Whether a field that is due is dropped even if the target could hold it.
  bool drops_due_fields = false;
  /// If set, gives the deadline to send for a field that has one.
  std::function<std::int64_t(std::int64_t)> map_field_deadline{};

  /// Adds to `losses`, or throws a loss Error if that is not allowed.
  void lose(rdb::Loss loss, rdb::LossCounts& losses, std::uint64_t count = 1) const;
  void lose(const rdb::LossCounts& lost, rdb::LossCounts& losses) const;
  /// Whether the key can go to the target at all. Loses the key if not, and its metadata if that cannot.
  [[nodiscard]] bool admits(const rdb::Record& key, rdb::LossCounts& losses) const {
    return dialect.is_native() || admits_converted(key, losses);
  }
  /// Whether the target can load a function library. Loses the library if not.
  [[nodiscard]] bool admits_library(std::string_view code, rdb::LossCounts& losses) const;
  [[nodiscard]] bool admits_converted(const rdb::Record& key, rdb::LossCounts& losses) const;

  [[nodiscard]] std::int64_t field_deadline(std::int64_t expire_at_ms) const {
    return expire_at_ms != 0 && map_field_deadline ? map_field_deadline(expire_at_ms) : expire_at_ms;
  }

  enum class FieldFate : std::uint8_t { kept, loses_ttl, dropped };
  [[nodiscard]] FieldFate fate_of_field(std::int64_t expire_at_ms) const {
    if (expire_at_ms == 0) return FieldFate::kept;
    const bool is_held = dialect.holds_field_expiry(expire_at_ms);
    if (expire_at_ms < now_ms && (drops_due_fields || !is_held)) return FieldFate::dropped;
    return is_held ? FieldFate::kept : FieldFate::loses_ttl;
  }
};

}  // namespace rdbkit::convert
