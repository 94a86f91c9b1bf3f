#pragma once

#include <cstdint>

#include "rdbkit/base/error.h"
#include "rdbkit/rdb/record.h"

namespace rdbkit::flow {

/// A place between two records of a source.
struct Position {
  std::uint64_t offset = 0;
  std::uint64_t db = 0;  ///< the database in force there
};

/// What crosses threads: a run of records from one source, or one piece of one big value.
struct Batch : rdb::Records {
  /// Unless this is a whole, the list holds just the record that the piece belongs to.
  rdb::Piece piece;
  Position end;
  /// How far all the job's sources have been read, in the units of `Source::total_bytes`.
  std::uint64_t input_bytes = 0;
  /// Keys that the source has left out, because another has the same name.
  std::uint64_t duplicates = 0;

  /// A number above 0 that is the record's alone, rises through the job, and is the same in every pass.
  [[nodiscard]] std::uint64_t rank_of(const rdb::Record& record) const {
    constexpr unsigned kOffsetBits = 44;
    if (record.stored.offset() >> kOffsetBits != 0)
      fail(ErrorKind::unsupported, "a dump is above the limit of 16 TiB");
    return std::uint64_t{source->index} << kOffsetBits | record.stored.offset();
  }

  /// Calls `action()`, and adds the record's place to any Error that this throws.
  template <typename Action>
  void at(const rdb::Record& record, const Action& action) const {
    try {
      action();
    } catch (Error& error) {
      error.locate({.source = source->name, .offset = record.stored.offset()});
      if (record.kind == rdb::Record::Kind::key) error.locate({.db = record.db, .key = record.key});
      throw;
    }
  }

  /// Calls `handler(record)` for each record in that way.
  template <typename Handler>
  void for_each(const Handler& handler) const {
    for (const rdb::Record& record : list) at(record, [&] { handler(record); });
  }
};

}  // namespace rdbkit::flow
