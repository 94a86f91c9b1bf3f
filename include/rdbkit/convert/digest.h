#pragma once

#include <cstdint>
#include <functional>

#include "rdbkit/rdb/dialect.h"
#include "rdbkit/rdb/record.h"
#include "rdbkit/rdb/string_reader.h"

/// What a value means, in a few numbers that depend on neither its encoding nor the server's version.
namespace rdbkit::convert {

/// The digests of a value's pieces add up to that of the value.
struct Digest {
  /// Bytes of a string; otherwise elements, without the hash fields that expire.
  std::uint64_t length = 0;
  std::uint64_t elements = 0;
  /// A stream's last id, or an array's cursor.
  std::uint64_t position = 0;
  /// A stream's groups, consumers and pending entries, without their times.
  std::uint64_t groups = 0;
  /// What a list's next piece multiplies `elements` by.
  std::uint64_t list_factor = 0;

  void add(const Digest& piece);
  /// All of it, with the type.
  [[nodiscard]] std::uint64_t whole(rdb::Type type) const;
};

/// A hash field that expires. `content` is what it would add to `Digest::elements` if it did not.
struct ExpiringField {
  std::uint64_t name;
  std::uint64_t content;
  std::int64_t expire_at_ms;
};

struct DigestSettings {
  /// Unset, a field's TTL is ignored.
  std::function<void(const ExpiringField&)> on_expiring_field{};
  /// Fields that are due before this are left out.
  std::int64_t due_before_ms = 0;
  bool ignores_consumers = false;
  /// Those without pending entries.
  bool ignores_idle_consumers = false;
  bool ignores_delivery_counts = false;
};

[[nodiscard]] Digest digest_of(const rdb::Record& key, const rdb::Piece& piece,
                               const DigestSettings& settings, rdb::Scratch& scratch);

}  // namespace rdbkit::convert
