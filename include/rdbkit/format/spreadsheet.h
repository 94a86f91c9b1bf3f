#pragma once

#include "rdbkit/format/quoter.h"

namespace rdbkit::format {

/// Writes the cells of a CSV file that people open in spreadsheets, which would run one such as `=cmd|…`.
/// An apostrophe makes it text, unless Escape::raw was asked for. Each copy serves one thread.
class SpreadsheetCells {
 public:
  explicit SpreadsheetCells(const Settings& settings)
      : quoter_(Quoter::for_csv(settings)), escape_(settings.escape), quote_(settings.quote) {}

  void write(Buffer& out, PaddedView text) {
    if (text.empty() || byte_at(text.data()) > '@') [[likely]]
      return quoter_.write(out, text);
    write_guarded(out, text);
  }

 private:
  void write_guarded(Buffer& out, PaddedView text);

  Quoter quoter_;
  std::optional<Escape> escape_;
  char quote_;
  Buffer quoted_;
};

}  // namespace rdbkit::format
