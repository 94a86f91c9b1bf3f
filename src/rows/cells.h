#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/rows/reader.h"

namespace rdbkit::rows {

/// One line of a table, or several if a quoted cell spans them.
struct Cells {
  struct Cell {
    PaddedView text;
    bool is_quoted;
  };

  std::vector<Cell> list;
  std::uint64_t lines = 0;
  std::string_view problem;

  [[nodiscard]] std::size_t filled() const {
    return static_cast<std::size_t>(
        std::ranges::count_if(list, [](const Cell& cell) { return !cell.text.empty(); }));
  }
};

/// Cuts a table's lines into cells: at a delimiter, or at the settings' ranges if that is empty.
class CellCutter {
 public:
  /// `settings` must outlive it.
  CellCutter(const TableSettings& settings, std::string delimiter)
      : settings_(&settings), delimiter_(std::move(delimiter)) {}

  [[nodiscard]] const std::string& delimiter() const { return delimiter_; }
  /// Reads the record at the front of `text`, and returns its size; 0 if it is not whole yet.
  [[nodiscard]] std::size_t cut(PaddedView text, bool is_all, Cells& cells, Arena& arena) const;

 private:
  enum class Quoted : std::uint8_t { closed, unfinished, stray };

  [[nodiscard]] std::size_t cut_joined(PaddedView text, bool is_all, Cells& cells, Arena& arena) const;
  [[nodiscard]] std::size_t cut_delimited(PaddedView text, bool is_all, Cells& cells, Arena& arena) const;
  [[nodiscard]] std::size_t cut_fixed(PaddedView text, bool is_all, Cells& cells) const;
  [[nodiscard]] Quoted cut_quoted(PaddedView text, bool is_all, std::size_t& at, Cells& cells,
                                  Arena& arena) const;
  [[nodiscard]] std::size_t end_of_cell(PaddedView text, std::size_t at) const;
  [[nodiscard]] std::size_t after_blanks(PaddedView text, std::size_t at) const;

  const TableSettings* settings_;
  std::string delimiter_;
};

}  // namespace rdbkit::rows
