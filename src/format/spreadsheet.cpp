#include "rdbkit/format/spreadsheet.h"

namespace rdbkit::format {
namespace {

bool is_plain_number(std::string_view text) {
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && (text.front() == '.' || (text.front() >= '0' && text.front() <= '9')) &&
         parse_number<long double>(text).has_value();
}

}  // namespace

void SpreadsheetCells::write_guarded(Buffer& out, PaddedView text) {
  // Other escapes spell a leading tab or return with a backslash, which is harmless.
  const std::string_view starters = escape_ ? "=+-@" : "=+-@\t\r";
  if (escape_ == Escape::raw || !starters.contains(text.front()) || is_plain_number(text))
    return quoter_.write(out, text);
  quoted_.clear();
  quoter_.write(quoted_, text);
  out.push(quote_);
  out.append(quote_ == '\'' ? "''" : "'");
  out.append(quoted_.view().substr(1));
}

}  // namespace rdbkit::format
