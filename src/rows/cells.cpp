#include "cells.h"

#include "rdbkit/base/simd.h"
#include "readers.h"

namespace rdbkit::rows {
namespace {

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }
bool ends_line(char letter) { return letter == '\n' || letter == '\r'; }

PaddedView trimmed(PaddedView text, std::size_t begin, std::size_t end) {
  while (begin < end && is_blank(text[begin])) ++begin;
  while (begin < end && is_blank(text[end - 1])) --end;
  return text.slice(begin, end - begin);
}

// Where the first of three bytes is, from `at` on; the size if there is none.
[[gnu::always_inline]] inline std::size_t find_any(PaddedView text, std::size_t at, char first, char second,
                                                   char third) {
  for (; at < text.size(); at += simd::kWidth) {
    const simd::Bytes bytes = simd::load(text.data() + at);
    const unsigned found = simd::mask_of((bytes == simd::splat(first)) | (bytes == simd::splat(second)) |
                                         (bytes == simd::splat(third)));
    if (found != 0) return std::min(text.size(), at + static_cast<std::size_t>(std::countr_zero(found)));
  }
  return text.size();
}

std::size_t end_of_line(PaddedView text, std::size_t at) { return find_any(text, at, '\n', '\r', '\n'); }

// The end of the line break at `at`; 0 if more text must tell.
std::size_t after_break(PaddedView text, std::size_t at, bool is_all) {
  if (at == text.size() || (text[at] == '\r' && at + 1 == text.size())) return is_all ? text.size() : 0;
  return at + (text[at] == '\r' && text[at + 1] == '\n' ? 2 : 1);
}

PaddedView unescaped(std::string_view text, char quote, char escape, Arena& arena) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool has_pair = at + 1 < text.size() && (text[at + 1] == quote || text[at + 1] == escape);
    if (has_pair && (text[at] == quote || text[at] == escape)) ++at;
    plain += text[at];
  }
  return arena.store(plain);
}

}  // namespace

std::size_t CellCutter::cut(PaddedView text, bool is_all, Cells& cells, Arena& arena) const {
  cells.list.clear();
  cells.lines = 1;
  cells.problem = {};
  if (!settings_->comment_marker.empty() && text.starts_with(settings_->comment_marker))
    return after_break(text, end_of_line(text, 0), is_all);
  if (!settings_->continuation.empty() &&
      text.substr(0, end_of_line(text, 0)).ends_with(settings_->continuation))
    return cut_joined(text, is_all, cells, arena);
  return delimiter_.empty() ? cut_fixed(text, is_all, cells) : cut_delimited(text, is_all, cells, arena);
}

std::size_t CellCutter::cut_joined(PaddedView text, bool is_all, Cells& cells, Arena& arena) const {
  std::string joined;
  std::size_t at = 0;
  for (bool goes_on = true; goes_on;) {
    const std::string_view line = text.substr(at, end_of_line(text, at) - at);
    at = after_break(text, at + line.size(), is_all);
    if (at == 0) return 0;
    goes_on = line.ends_with(settings_->continuation);
    joined += line.substr(0, line.size() - (goes_on ? settings_->continuation.size() : 0));
  }
  const PaddedView whole = arena.store(joined);
  static_cast<void>(delimiter_.empty() ? cut_fixed(whole, true, cells)
                                       : cut_delimited(whole, true, cells, arena));
  cells.lines = count_lines(text.substr(0, at));
  return at;
}

std::size_t CellCutter::cut_fixed(PaddedView text, bool is_all, Cells& cells) const {
  const PaddedView line = text.slice(0, end_of_line(text, 0));
  std::size_t column = 0;
  std::size_t offset = 0;
  const auto offset_of = [&](std::size_t wanted) {
    if (wanted < column) column = offset = 0;
    for (; column < wanted && offset < line.size(); ++column) {
      ++offset;
      while (offset < line.size() && (line[offset] & 0xc0) == 0x80) ++offset;
    }
    return offset;
  };
  for (const TableSettings::Range& range : settings_->ranges) {
    const std::size_t begin = offset_of(range.begin);
    if (column < range.begin) cells.problem = "the line ends before its last field begins";
    cells.list.push_back({trimmed(line, begin, offset_of(range.end)), false});
  }
  return after_break(text, line.size(), is_all);
}

inline std::size_t CellCutter::end_of_cell(PaddedView text, std::size_t at) const {
  for (;; ++at) {
    at = find_any(text, at, delimiter_.front(), '\n', '\r');
    if (delimiter_.size() == 1 || at == text.size() || ends_line(text[at]) ||
        text.substr(at).starts_with(delimiter_))
      return at;
  }
}

inline std::size_t CellCutter::after_blanks(PaddedView text, std::size_t at) const {
  while (at < text.size() && is_blank(text[at]) && text[at] != delimiter_.front()) ++at;
  return at;
}

// `at` is the opening quote, and becomes the end of the cell.
CellCutter::Quoted CellCutter::cut_quoted(PaddedView text, bool is_all, std::size_t& at, Cells& cells,
                                          Arena& arena) const {
  const char quote = text[at];
  const char escape = settings_->escape.value_or(quote);
  bool has_escapes = false;
  std::size_t close = find_any(text, at + 1, quote, escape, quote);
  while (close < text.size()) {
    const bool is_pair =
        close + 1 < text.size() && (text[close + 1] == quote || text[close + 1] == text[close]);
    if (!is_pair && text[close] == quote) break;
    has_escapes = true;
    close = find_any(text, close + (is_pair ? 2 : 1), quote, escape, quote);
  }
  const std::size_t end = after_blanks(text, std::min(text.size(), close + 1));
  if (end + delimiter_.size() > text.size() && !is_all) return Quoted::unfinished;
  const PaddedView inside = text.slice(at + 1, close - at - 1);
  const bool has_breaks = end_of_line(inside, 0) < inside.size();
  if (close == text.size() || end_of_cell(text, end) != end) {
    // `"5" nails` is text. A quote that its line does not close may be text too, or the rest may be missing.
    if (has_breaks || close == text.size())
      cells.problem = "a quote is opened and not closed; if quotes are text here, give --quote ''";
    return Quoted::stray;
  }
  if (has_breaks) cells.lines += count_lines(inside);
  cells.list.push_back({has_escapes ? unescaped(inside, quote, escape, arena) : inside, true});
  at = end;
  return Quoted::closed;
}

std::size_t CellCutter::cut_delimited(PaddedView text, bool is_all, Cells& cells, Arena& arena) const {
  for (std::size_t at = 0;; at += delimiter_.size()) {
    std::size_t first = after_blanks(text, at);
    const Quoted quoted = first < text.size() && text[first] == settings_->quote
                              ? cut_quoted(text, is_all, first, cells, arena)
                              : Quoted::stray;
    if (quoted == Quoted::unfinished) return 0;
    if (quoted == Quoted::stray) {
      first = end_of_cell(text, first);
      cells.list.push_back({settings_->trims ? trimmed(text, at, first) : text.slice(at, first - at), false});
    }
    at = first;
    if (at == text.size() || ends_line(text[at])) return after_break(text, at, is_all);
  }
}

}  // namespace rdbkit::rows
