#include "rdbkit/convert/command.h"

namespace rdbkit::convert {

void write_deferred_argument(Buffer& out, const rdb::Element& element) {
  resp::write_header(out, '$', element.size());
  element.for_each_chunk([&](PaddedView chunk) { out.append(chunk); });
  out.append("\r\n");
}

void write_argument(Buffer& out, rdb::StreamId id) {
  resp::write_spelled_argument(out, [&](char* to) { return id.put_text(to); });
}

}  // namespace rdbkit::convert
