#pragma once

#include "rdbkit/format/quoter.h"
#include "rdbkit/rdb/stream.h"

namespace rdbkit::format {

inline void write_json_id(Buffer& out, rdb::StreamId id) {
  out.commit(put(id.put_text(put(out.reserve(rdb::StreamId::kMaxTextSize + 2), "\"")), "\""));
}

/// Reads a stream's state and writes it as further members of an open JSON object, each after a comma.
void write_json_stream_state(io::Cursor& in, rdb::Encoding encoding, const Quoter& quoter, Buffer& out);

}  // namespace rdbkit::format
