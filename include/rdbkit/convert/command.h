#pragma once

#include "rdbkit/base/score_text.h"
#include "rdbkit/rdb/element.h"
#include "rdbkit/rdb/stream.h"
#include "rdbkit/resp/writer.h"

/// Commands whose arguments come from a dump.
namespace rdbkit::convert {

using resp::write_argument;

void write_deferred_argument(Buffer& out, const rdb::Element& element);

[[gnu::always_inline]] inline void write_argument(Buffer& out, const rdb::Element& element) {
  if (element.is_bytes()) [[likely]]
    return write_argument(out, element.bytes());
  if (element.is_integer()) return write_argument(out, element.integer());
  write_deferred_argument(out, element);
}

void write_argument(Buffer& out, rdb::StreamId id);

inline void write_argument(Buffer& out, double score) {
  resp::write_spelled_argument(out, [&](char* to) { return put_score(to, score); });
}

template <typename... Arguments>
[[gnu::always_inline]] inline void write_arguments(Buffer& out, const Arguments&... arguments) {
  (write_argument(out, arguments), ...);
}

/// Writes the first arguments of a command, which the caller follows with `later_count` more.
template <typename... Arguments>
[[gnu::always_inline]] inline void begin_command(Outlet& out, std::uint64_t later_count,
                                                 const Arguments&... arguments) {
  out.boundary();
  resp::begin_command(out, sizeof...(arguments) + later_count);
  write_arguments(out, arguments...);
}

template <typename... Arguments>
[[gnu::always_inline]] inline void write_command(Outlet& out, const Arguments&... arguments) {
  begin_command(out, 0, arguments...);
}

}  // namespace rdbkit::convert
