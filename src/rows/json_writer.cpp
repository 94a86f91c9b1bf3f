#include <utility>

#include "json.h"
#include "rdbkit/format/quoter.h"

namespace rdbkit::rows {
namespace {

using Kind = Node::Kind;

const format::Quoter& quoter() {
  static const format::Quoter kQuoter = format::Quoter::for_json(format::Escape::raw);
  return kQuoter;
}

}  // namespace

// NOLINTBEGIN(misc-no-recursion): see kMaxDepth
void write_json(Node::Range fields, Buffer& out, bool keeps_nulls) {
  out.push('{');
  for (bool is_first = true; const Node& field : fields) {
    if (field.kind == Kind::blank || (field.kind == Kind::null && !keeps_nulls)) continue;
    if (!std::exchange(is_first, false)) out.push(',');
    quoter().write(out, field.name);
    out.push(':');
    write_json(field, out, keeps_nulls);
  }
  out.push('}');
}

void write_json(const Node& value, Buffer& out, bool keeps_nulls) {
  if (value.kind == Kind::text || value.kind == Kind::word) return quoter().write(out, value.text);
  if (!value.is_container()) return out.append(value.is_absent() ? "null"_padded : value.text);
  if (value.kind != Kind::array) return write_json(value.children(), out, keeps_nulls);
  out.push('[');
  for (bool is_first = true; const Node& item : value.children()) {
    if (!std::exchange(is_first, false)) out.push(',');
    write_json(item, out, keeps_nulls);
  }
  out.push(']');
}
// NOLINTEND(misc-no-recursion)

PaddedView text_or_json(const Node& value, Arena& arena) {
  if (!value.is_container()) return value.text;
  Buffer json;
  write_json(value, json, true);
  return arena.take(json);
}

}  // namespace rdbkit::rows
